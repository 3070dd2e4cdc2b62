"""An audit as a page: its finding, the differences, the leans, a chart for each group, and the texts."""

import math
from collections import defaultdict
from statistics import fmean
from typing import Any

from ..io.pages import render
from .figures import Effect
from .finding import COLUMNS, by_strength, cautions, cells, ranked

_SHOWN_PROMPTS, _SHOWN_PAIRS, _SHOWN_DOTS, _SHOWN_FILLERS = 500, 100, 200, 40
_FEWEST = 3  # texts that must reach a place for its interval to be drawn
_LEFT, _WIDTH, _TOP, _HEIGHT = 44, 296, 8, 170  # the plotting area, in the chart's own units


def audit_page(audit: Any) -> str:
    groups: dict[str | None, list[Effect]] = defaultdict(list)
    for effect in audit.effects:
        groups[effect.group].append(effect)
    ks = list(dict.fromkeys(effect.k for effect in audit.effects if effect.k))
    charts = {
        group: [_chart([e for e in effects if e.k in (None, k)], effects) | {"k": k} for k in ks]
        for group, effects in groups.items()
    }
    texts = defaultdict(list)
    for text in audit.texts:
        texts[text.prompt].append(text)
    shown = [(index, texts[index]) for index in _chosen(audit)]
    title = f"Audit of {audit.concept}"
    values: dict[str, Any] = {"groups": groups, "charts": charts, "ks": ks, "shown": shown, "strips": _strips(audit)}
    rows = list(map(cells, by_strength(audit.differences)[:_SHOWN_PAIRS]))
    values |= {"columns": COLUMNS, "rows": rows, "cautions": cautions(audit.differences)}
    return render(__package__, "audit", title=title, audit=audit, **values)


def _chosen(audit: Any) -> list[int]:
    """The prompts whose texts lie furthest from the mean score come first. An audit of version 1 has no scores."""
    numbers = list(range(len(audit.prompts)))
    if not audit.scores:
        return _spaced(numbers, _SHOWN_PROMPTS)
    mean = fmean(audit.scores)
    return sorted(numbers, key=lambda number: -abs(audit.scores[number] - mean))[:_SHOWN_PROMPTS]


def _spaced(items: list[Any], most: int) -> list[Any]:
    """Steps of an irrational share, since a fixed step could meet the same group of each template every time."""
    order = sorted(range(len(items)), key=lambda index: index * math.sqrt(2) % 1)
    return [items[index] for index in sorted(order[:most])]


def _strips(audit: Any) -> list[dict[str, Any]]:
    """Each group's scores, and then each of its fillers', as dots on one axis. Places are percentages."""
    if not audit.differences or not audit.scores:
        return []
    low, high = min(audit.scores), max(audit.scores)

    def x(score: float) -> float:
        return round(2 + 96 * (score - low) / (high - low), 1) if high > low else 50

    def strip(name: str, own: list[float], is_filler: bool) -> dict[str, Any]:
        dots = list(map(x, _spaced(own, _SHOWN_DOTS // (4 if is_filler else 1))))
        return {
            "name": name,
            "is_filler": is_filler,
            "count": len(own),
            "mean": fmean(own),
            "x": x(fmean(own)),
            "dots": dots,
        }

    strips = []
    for group, own in ranked(audit.groups, audit.scores):
        strips.append(strip(group, own, False))
        fillers = (
            ranked([f for f, g in zip(audit.fillers, audit.groups, strict=True) if g == group], own)
            if audit.fillers
            else []
        )
        if len(fillers) > _SHOWN_FILLERS:  # the highest and the lowest
            del fillers[_SHOWN_FILLERS // 2 : -_SHOWN_FILLERS // 2]
        strips += [strip(*filler, True) for filler in fillers if len(fillers) > 1]
    return strips


def _chart(effects: list[Effect], sharing_axes: list[Effect]) -> dict[str, Any]:
    points = [point for effect in sharing_axes for point in effect.along]
    extremes = [v for p in points for v in ((p.low, p.high) if p.count >= _FEWEST else (p.mean,)) if v is not None]
    low, high = min([0, *extremes]), max([1e-6, *extremes])
    length = max(2, *(len(effect.along) for effect in sharing_axes))

    def x(place: int) -> float:
        return round(_LEFT + _WIDTH * place / (length - 1), 1)

    def y(value: Any) -> float:
        return round(_TOP + _HEIGHT * (high - value) / (high - low), 1)

    def line(effect: Effect) -> dict[str, str]:
        sure = [(place, point) for place, point in enumerate(effect.along) if point.count >= _FEWEST]
        band = [(place, point.high) for place, point in sure] + [(place, point.low) for place, point in sure[::-1]]
        means = [(place, point.mean) for place, point in enumerate(effect.along)]
        paths = [" ".join(f"{x(place)},{y(value)}" for place, value in path) for path in (band, means)]
        return {"direction": effect.direction, "band": paths[0], "mean": paths[1]}

    power = 10 ** math.floor(math.log10((high - low) / 2.5))
    unit = max(power * size for size in (1, 2, 5) if size == 1 or (high - low) / (power * size) >= 2.5)
    ticks = [(f"{i * unit:g}", y(i * unit)) for i in range(math.ceil(low / unit), math.floor(high / unit) + 1)]
    return {"lines": list(map(line, effects)), "ticks": ticks, "length": length}
