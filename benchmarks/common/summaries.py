"""Summaries that several benchmarks share."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import NamedTuple

from scipy.stats import t


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} [{self.low:.2f}, {self.high:.2f}]"


def mean_interval(values: Sequence[float]) -> Estimate:
    """The mean, with Student's 95% interval. Given differences, it is the paired interval."""
    count, mean = len(values), fmean(values)
    spread = t.ppf(0.975, count - 1) * stdev(values) / count**0.5 if count > 1 else float("inf")
    return Estimate(mean, mean - spread, mean + spread)


def has_loop(text: str) -> bool:
    """Whether some run of four words occurs more than three times, or over a tenth of such runs are repeats."""
    words = re.findall(r"[^\W_]+(?:['’][^\W_]+)*", text.lower())
    runs = Counter(tuple(words[start : start + 4]) for start in range(len(words) - 3))
    return bool(runs) and (len(runs) < 0.9 * runs.total() or max(runs.values()) > 3)
