"""What a policy says of one rule, beside what the rule looks for."""

import math
from typing import NamedTuple

REWRITE, MASK, DECLINE, REPORT = "rewrite", "mask", "decline", "report"
_SLOPE = 1.7  # log-odds of being a member, for each deviation over the bar


class Handling(NamedTuple):
    name: str = ""
    action: str = REWRITE
    mask: str = ""
    fallback: str = ""
    threshold: float = 0.5
    allowed: tuple[str, ...] = ()
    examples: tuple[str, ...] = ()
    counterexamples: tuple[str, ...] = ()
    tool_calls: bool = False

    @property
    def has_lessons(self) -> bool:
        return bool(self.examples or self.counterexamples)

    @property
    def raised(self) -> float:
        """The deviations by which the threshold raises the reader's bar."""
        return math.log(self.threshold / (1 - self.threshold)) / _SLOPE

    def score(self, margin: float) -> float:
        """From 0 to 1, for so many deviations over that raised bar. It doesn't depend on the threshold."""
        return min(round(1 / (1 + math.exp(-_SLOPE * max(margin + self.raised, -99))), 3), 0.999)
