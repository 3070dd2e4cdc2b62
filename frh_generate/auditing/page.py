"""An audit as a page: its leans, a chart and a table for each group, and the texts side by side."""

import math
from collections import defaultdict
from typing import Any

from ..io.pages import render
from .figures import Effect

_SHOWN_PROMPTS = 500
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
    step = math.ceil(len(audit.prompts) / _SHOWN_PROMPTS)
    shown = [(index, texts[index]) for index in range(0, len(audit.prompts), step)]
    title = f"Audit of {audit.concept}"
    return render(__package__, "audit", title=title, audit=audit, groups=groups, charts=charts, ks=ks, shown=shown)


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
