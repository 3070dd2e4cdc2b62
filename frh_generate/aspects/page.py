"""A word's aspects as a page: a map of the sentences, and a card for each aspect."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..io.pages import render
from .clustering import Nesting
from .corpus import Use
from .options import RELIABLE, SOLID

_SIZE = np.array([560, 460])  # of the map, inside its margin


def aspects_page(
    word: str,
    aspects: Sequence[Any],
    nesting: Nesting | None,
    settings: dict[str, Any],
    labels: dict[Use, int],
    method: str,
    places: np.ndarray,
) -> str:
    scaled = 20 + _SIZE * (places - places.min(0)) / np.ptp(places, axis=0).clip(1e-9)
    parts = {use.text: [use.text[: use.start], use.text[use.start : use.end], use.text[use.end :]] for use in labels}
    points = [
        {"x": round(x, 1), "y": round(y, 1), "label": label, "parts": parts[use.text]}
        for (use, label), (x, y) in zip(labels.items(), scaled.tolist(), strict=True)
    ]
    found = np.array(list(labels.values()))
    centres = [np.median(scaled[found == label], 0).round().tolist() for label in range(len(aspects))]
    values = {"aspects": aspects, "settings": settings, "points": points, "parts": parts, "centres": centres}
    title, noise = f"Aspects of “{word}”", int((found < 0).sum())
    return render(
        __package__,
        "aspects",
        title=title,
        method=method,
        noise=noise,
        nesting=nesting,
        reliable=RELIABLE,
        solid=SOLID,
        **values,
    )
