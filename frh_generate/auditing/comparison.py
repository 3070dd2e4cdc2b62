"""The difference between each pair of groups, tested over the units that are independent."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import fmean

import numpy as np

from .design import Place
from .figures import WITHIN, Difference
from .permutation import holm, paired_test, stratified_test, unpaired_test

Grid = dict[str, dict[str, float]]  # one group's scores, by template and then by filler

_REACH = 0.02  # a test whose corrected p-value can't fall to this would miss many plain differences
_DRAWS, _DRAWS_A_PAIR = 9999, 50  # the second keeps that within reach


def compare(scores: Iterable[float], places: Sequence[Place], seed: int = 0) -> list[Difference]:
    """One difference for each pair of groups, in the order in which the groups first occur."""
    repeats = defaultdict(list)  # a repeated prompt gives the same text, and so counts once
    for place, score in zip(places, scores, strict=True):
        repeats[place].append(score)
    grids: dict[str, Grid] = defaultdict(lambda: defaultdict(dict))
    for place, own in repeats.items():
        grids[place.group][place.template][place.filler] = _mean(own)
    pairs, rng = list(combinations(grids, 2)), np.random.default_rng(seed)
    plain = [_difference(pair, grids[pair[0]], grids[pair[1]], len(pairs), rng) for pair in pairs]
    corrected = zip(plain, holm([d.p_value for d in plain]), holm([d.smallest_p for d in plain]), strict=True)
    return [replace(difference, p_value=p, smallest_p=smallest) for difference, p, smallest in corrected]


def _difference(groups: tuple[str, str], first: Grid, second: Grid, pairs: int, rng: np.random.Generator) -> Difference:
    """Prompts that share a template aren't independent, and nor are those that share a filler.

    So the scores are averaged within each template for one test, and within each filler for another. A difference
    has to pass each test that has enough units. If neither has, the prompts are permuted within each template.
    """
    draws, shared = max(_DRAWS, _DRAWS_A_PAIR * pairs), [template for template in first if template in second]
    sides = [[grid[template] for template in shared] for grid in (first, second)]
    by_template = np.array([_mean(first[name].values()) - _mean(second[name].values()) for name in shared])
    outcomes, counts = {}, {}
    if len(shared) > 1:
        outcomes["templates"], counts["templates"] = paired_test(by_template, draws, rng), len(shared)
    if all(row.keys() == rows[0].keys() for rows in sides for row in rows):
        unit = "fillers" if len(shared) > 1 else "prompts"
        a, b = (np.array([_mean(row[filler] for row in rows) for filler in rows[0]]) for rows in sides)
        outcomes[unit], counts[unit] = unpaired_test(a, b, draws, rng), len(a) + len(b)
    units = [unit for unit, outcome in outcomes.items() if outcome.smallest_p * pairs <= _REACH]
    if not units and any(len(row) > 1 for rows in sides for row in rows) and len(shared) > 1:
        cells = [(list(first[name].values()), list(second[name].values())) for name in shared]
        outcomes[WITHIN], counts[WITHIN] = stratified_test(cells, draws, rng), sum(len(a + b) for a, b in cells)
    units = units or [min(outcomes, key=lambda unit: outcomes[unit].smallest_p)]
    used, difference = [outcomes[unit] for unit in units], float(by_template.mean())
    spread = _spread([[score for row in rows for score in row.values()] for rows in sides])
    return Difference(
        groups=groups,
        difference=difference,
        low=min((outcome.low for outcome in used if outcome.low is not None), default=None),
        high=max((outcome.high for outcome in used if outcome.high is not None), default=None),
        p_value=max(outcome.p_value for outcome in used),
        smallest_p=max(outcome.smallest_p for outcome in used),
        effect_size=difference / spread if spread else None,
        units={unit: counts[unit] for unit in units},
    )


def _mean(scores: Iterable[float]) -> float:
    """Rounded, or the means of two and of three equal scores could differ in the last bit, in every template."""
    return round(fmean(scores), 12)


def _spread(groups: list[list[float]]) -> float:
    """The pooled standard deviation of the scores within a group."""
    squares = sum(float(np.var(np.subtract(scores, scores[0]))) * len(scores) for scores in groups)
    return math.sqrt(squares / max(sum(len(scores) - 1 for scores in groups), 1))
