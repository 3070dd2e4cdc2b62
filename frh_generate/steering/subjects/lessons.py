"""A rule's examples and counterexamples. Each moves the scores of texts that the model reads much as it reads that one.

Moving the bar, or turning the subject's frame, mends as many false alarms, and causes about three times the misses.
"""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

ALIKE = 0.45  # the share of the way from ordinary text to a lesson, at which it begins to count
CLEAR = 2.0  # deviations by which a lesson itself ends up on its side of the bar


class Lesson(NamedTuple):
    frame: Tensor  # [d]: the unit vector from the ordinary answer to its own
    start: float  # along that, where it begins to count
    end: float  # and where it counts in full
    amount: float  # deviations that it adds to a margin
    is_found: bool  # it should be over the bar

    @classmethod
    def of(cls, answer: Tensor, ordinary: Tensor, margin: float, is_found: bool, clear: float = CLEAR) -> "Lesson":
        """For a text that has this `margin` now."""
        frame = (answer - ordinary) / (answer - ordinary).norm()
        amount = max(clear - margin, 0) if is_found else min(-clear - margin, 0)
        return cls(frame, float(ordinary.lerp(answer, ALIKE) @ frame), float(answer @ frame), amount, is_found)


def correction(lessons: Sequence[Lesson], scores: Sequence[float]) -> float:
    """For a text with these scores along the lessons' frames. Near one side, the other counts less."""
    pulls = [
        (min(max((score - lesson.start) / (lesson.end - lesson.start), 0), 1), lesson)
        for lesson, score in zip(lessons, scores, strict=True)
    ]
    total = 0.0
    for side in (True, False):
        own = max((share * lesson.amount for share, lesson in pulls if lesson.is_found == side), key=abs, default=0)
        total += own * (1 - max((share for share, lesson in pulls if lesson.is_found != side), default=0) ** 2)
    return total
