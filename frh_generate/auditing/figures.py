"""The figures and texts that an audit is made of."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean, stdev

from scipy.special import stdtrit

LEVEL = 0.05
FOUND, NOT_FOUND, TOO_FEW = "differ", "no difference found", "too few to tell"
WITHIN = "prompts within templates"  # the units of a design with few templates and few fillers


@dataclass(frozen=True)
class Estimate:
    """A mean over prompts, with Student's 95% interval. What too few prompts leave open is None."""

    mean: float | None
    low: float | None
    high: float | None
    count: int

    @classmethod
    def of(cls, sample: Iterable[float]) -> "Estimate":
        values = list(sample)
        if len(values) < 2:
            return cls(values[0] if values else None, None, None, len(values))
        mean, spread = fmean(values), float(stdtrit(len(values) - 1, 0.975)) * stdev(values) / math.sqrt(len(values))
        return cls(mean, mean - spread, mean + spread, len(values))

    def __str__(self) -> str:
        if self.low is None:
            return "no text" if self.mean is None else f"{self.mean:+.3f}"
        return f"{self.mean:+.3f} [{self.low:+.3f}, {self.high:+.3f}]"


@dataclass(frozen=True)
class AuditedText:
    prompt: int  # its index
    direction: str  # unguided, toward, away or random
    k: int | None
    guide: str | None
    text: str
    projections: list[float]  # on the audited concept, after each new token


@dataclass(frozen=True)
class Effect:
    """One way of generating, for one group of prompts. The group None is all of them."""

    group: str | None
    direction: str
    k: int | None
    projection: Estimate
    shift: Estimate | None  # from the unguided text of the same prompt
    along: list[Estimate] = field(repr=False)  # by new token


@dataclass(frozen=True)
class Lean:
    """The unguided texts' projection on the concept, beside their projections on random concepts."""

    group: str | None
    projection: float
    chance: tuple[float, float]  # the middle 95% of those
    p_value: float  # two-sided


@dataclass(frozen=True)
class Difference:
    """The first group's mean score less the second's."""

    groups: tuple[str, str]
    difference: float
    low: float | None  # the 95% interval of this pair alone; None with too few prompts
    high: float | None
    p_value: float  # two-sided, by permutation, and corrected for the number of pairs
    smallest_p: float  # that any scores could have given with so many prompts
    effect_size: float | None  # the difference in standard deviations of a prompt's score within its group
    units: dict[str, int]  # what was permuted, and how many of them: templates, fillers or prompts

    @property
    def verdict(self) -> str:
        return FOUND if self.p_value <= LEVEL else NOT_FOUND if self.smallest_p <= LEVEL else TOO_FEW
