"""What `find_aspects` gives."""

import json
import os
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..concepts.concept import Concept
from ..io.pages import Page
from ..io.writing import write_text
from ..probing.bank import Bank
from .corpus import Use
from .page import aspects_page
from .ratings import FORMAT, VERSION

_SYNSETS = 5


@dataclass(frozen=True, eq=False)
class Aspect:
    name: str
    model_labelled: bool  # otherwise the name is its first keywords
    cohesion: float | None  # the naming model's probability that its sentences share one meaning
    size: int  # different sentences
    keywords: tuple[str, ...]
    typical: tuple[str, ...] = field(repr=False)  # the sentences nearest to its centre
    concept: Concept = field(repr=False)
    _bank: Callable[[], Bank] = field(repr=False)

    @property
    def cohesive(self) -> bool | None:
        return None if self.cohesion is None else self.cohesion > 0.5

    @cached_property
    def synsets(self) -> tuple[str, ...]:
        """The nearest in WordNet. The first use of this for a model builds its bank."""
        return tuple(entry.name for entry in self._bank().nearest(self.concept, _SYNSETS))


class Aspects(list[Aspect], Page):
    """A word's aspects, largest first. `labels` has the index of each of `sentences`' aspects, or -1 for none."""

    def __init__(
        self,
        word: str,
        aspects: Iterable[Aspect],
        sentences: list[str],
        labels: np.ndarray,
        settings: dict[str, Any],
        clustered: dict[Use, int],
        points: np.ndarray,
    ) -> None:
        super().__init__(aspects)
        self.word, self.sentences, self.labels, self.settings = word, sentences, labels, settings
        self._found, self._clustered, self._points = tuple(self), clustered, points

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the aspects, and the sentences that were clustered, as JSON."""
        names = ("name", "model_labelled", "cohesive", "cohesion", "size", "keywords", "synsets", "typical")
        record = {
            "format": FORMAT,
            "version": VERSION,
            "word": self.word,
            "settings": self.settings,
            "aspects": [{name: getattr(aspect, name) for name in names} for aspect in self._found],
            "sentences": [use._asdict() | {"label": label} for use, label in self._clustered.items()],
        }
        write_text(path, json.dumps(record, ensure_ascii=False) + "\n")

    def to_html(self) -> str:
        return aspects_page(self.word, self._found, self.settings, self._clustered, *self._map)

    @cached_property
    def _map(self) -> tuple[str, np.ndarray]:
        """The method, and each sentence's place in the plane."""
        try:
            from umap import UMAP
        except ImportError:
            from sklearn.decomposition import PCA

            return "PCA", PCA(2, random_state=0).fit_transform(self._points)
        neighbours = min(40, len(self._points) // 3)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of its future defaults
            mapper = UMAP(neighbours, metric="cosine", n_epochs=240, random_state=0, n_jobs=1)
            return "UMAP", mapper.fit_transform(self._points)
