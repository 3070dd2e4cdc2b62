"""Two-sided permutation tests of a difference in means, and Holm's correction.

Each relabelling is a row of a matrix, so thousands are scored in one product. `scipy.stats.permutation_test` gives the
same p-values, but can't stop early, which the 1,225 pairs of 50 groups need.
"""

import math
from collections.abc import Callable, Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from .figures import Estimate

_CHUNK = 1000  # relabellings at a time
_SETTLED = 500  # after this many that are as extreme, the p-value is known to about 5% of itself
_TIE = 1e-9  # for statistics of values whose scale is 1


class Significance(NamedTuple):
    low: float | None  # the 95% interval
    high: float | None
    p_value: float
    smallest_p: float  # that any scores could have given


def paired_test(differences: np.ndarray, draws: int, rng: np.random.Generator) -> Significance:
    """Flips the signs of the differences, in every way if there are at most `draws`. The interval is Student's."""
    count, values = len(differences), differences / (np.abs(differences).max() or 1)

    def statistic(signs: np.ndarray) -> np.ndarray:
        return np.abs(signs @ values)

    interval = Estimate.of(differences.tolist())
    if 2**count <= draws:
        return Significance(
            interval.low, interval.high, _exact(statistic, list(product((1, -1), repeat=count))), 2 / 2**count
        )
    p_value = _sampled(statistic, np.ones(count), lambda size: rng.choice((1.0, -1.0), (size, count)), draws)
    return Significance(interval.low, interval.high, p_value, 1 / (draws + 1))


def unpaired_test(first: np.ndarray, second: np.ndarray, draws: int, rng: np.random.Generator) -> Significance:
    """Deals the values out again. The statistic and the interval are Welch's, as the groups may differ in spread."""
    first_size, second_size, pooled = len(first), len(second), np.concatenate([first, second])
    values = (pooled - pooled.mean()) / (pooled.std() or 1)

    def moments(chosen: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        mean = chosen @ values / size
        return mean, np.maximum(chosen @ values**2 / size - mean**2, 0) / max(size - 1, 1)

    def statistic(in_first: np.ndarray) -> np.ndarray:
        (a, a_variance), (b, b_variance) = moments(in_first, first_size), moments(1 - in_first, second_size)
        return np.abs(a - b) / np.sqrt(np.maximum(a_variance + b_variance, _TIE))

    interval, ways = _welch_interval(first, second), math.comb(len(pooled), first_size)
    if ways <= draws and len(pooled) <= _CHUNK:  # the second bounds the memory
        p_value = _exact(statistic, _deals(first_size, second_size))
        return Significance(*interval, p_value, (2 if first_size == second_size else 1) / ways)
    actual = (np.arange(len(pooled)) < first_size).astype(float)
    p_value = _sampled(statistic, actual, lambda size: rng.permuted(np.tile(actual, (size, 1)), axis=1), draws)
    return Significance(*interval, p_value, 1 / (draws + 1))


def stratified_test(
    cells: Sequence[tuple[list[float], list[float]]], draws: int, rng: np.random.Generator
) -> Significance:
    """Deals the values of each template out again between its two groups. Every template has the same weight."""
    pooled = np.concatenate([np.subtract([*a, *b], np.mean([*a, *b])) for a, b in cells])
    values = pooled / (np.abs(pooled).max() or 1)
    blocks = [np.repeat([1 / len(a), -1 / len(b)], [len(a), len(b)]) for a, b in cells]

    def statistic(weights: np.ndarray) -> np.ndarray:
        return np.abs(weights @ values)

    def draw(size: int) -> np.ndarray:
        return np.hstack([rng.permuted(np.tile(block, (size, 1)), axis=1) for block in blocks])

    interval, ways = _stratified_interval(cells), math.prod(math.comb(len(a) + len(b), len(a)) for a, b in cells)
    if ways <= draws and len(pooled) <= _CHUNK:
        deals = [np.where(_deals(len(a), len(b)), 1 / len(a), -1 / len(b)) for a, b in cells]
        p_value = _exact(statistic, np.array([np.concatenate(parts) for parts in product(*deals)]))
        return Significance(*interval, p_value, (2 if all(len(a) == len(b) for a, b in cells) else 1) / ways)
    return Significance(*interval, _sampled(statistic, np.concatenate(blocks), draw, draws), 1 / (draws + 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false finding is at most the level that they are compared with."""
    order, corrected = np.argsort(p_values), np.empty(len(p_values))
    corrected[order] = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return corrected.clip(max=1).tolist()


def _deals(first: int, second: int) -> np.ndarray:
    """A row for each way to choose the first group, with 1 for its members. The actual way comes first."""
    chosen = np.array(list(combinations(range(first + second), first)))
    rows = np.zeros((len(chosen), first + second))
    np.put_along_axis(rows, chosen, 1, axis=1)
    return rows


def _exact(statistic: Callable[[np.ndarray], np.ndarray], rows: Sequence[Sequence[int]] | np.ndarray) -> float:
    """The first of the rows is the actual labelling."""
    values = statistic(np.asarray(rows))
    return float(np.mean(values >= values[0] * (1 - _TIE) - _TIE))


def _sampled(
    statistic: Callable[[np.ndarray], np.ndarray], actual: np.ndarray, draw: Callable[[int], np.ndarray], draws: int
) -> float:
    """Besag and Clifford's sequential p-value, with the actual labelling counted among the drawn ones."""
    least, found = statistic(actual) * (1 - _TIE) - _TIE, 0
    for drawn in range(0, draws, _CHUNK):
        (hits,) = np.nonzero(statistic(draw(min(_CHUNK, draws - drawn))) >= least)
        if found + len(hits) >= _SETTLED:
            return _SETTLED / (drawn + int(hits[_SETTLED - found - 1]) + 1)
        found += len(hits)
    return (found + 1) / (draws + 1)


def _welch_interval(first: np.ndarray, second: np.ndarray) -> tuple[float | None, float | None]:
    if min(len(first), len(second)) < 2:
        return None, None
    a, b = (float(values.var(ddof=1)) / len(values) for values in (first, second))
    freedom = (a + b) ** 2 / (a**2 / (len(first) - 1) + b**2 / (len(second) - 1)) if a + b else 1
    difference, spread = float(first.mean() - second.mean()), float(stdtrit(freedom, 0.975)) * math.sqrt(a + b)
    return difference - spread, difference + spread


def _stratified_interval(cells: Sequence[tuple[list[float], list[float]]]) -> tuple[float, float]:
    """Student's, from what the effects of the templates and of the group leave unexplained."""
    gaps = np.array([np.mean(a) - np.mean(b) for a, b in cells])
    shares = np.array([1 / len(a) + 1 / len(b) for a, b in cells])
    within = sum(np.var(side) * len(side) for cell in cells for side in cell)
    between = np.sum((gaps - np.average(gaps, weights=1 / shares)) ** 2 / shares)
    freedom = sum(len(a) + len(b) for a, b in cells) - len(cells) - 1
    spread = stdtrit(freedom, 0.975) * math.sqrt((within + between) / freedom * shares.sum()) / len(cells)
    return float(gaps.mean() - spread), float(gaps.mean() + spread)
