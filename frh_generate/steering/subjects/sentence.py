"""What the reader is given, and what it gives back."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from ...checks.base import CONTROL, Finding
from ...checks.words import Words
from ...concepts.term import Term
from .calibration import Subject


class Avoided(NamedTuple):
    term: Term
    subject: Subject
    allowed: Words  # never members
    spared: frozenset[str]  # nor are these folded words, which the concept wants
    aversion: Tensor  # [V]: the subject's, but none against the start of such a word
    exceptions: Sequence[Subject] = ()  # topics that a sentence may be about


class Sentence(NamedTuple):
    text: str
    start: int
    end: int
    avoided: Sequence[Avoided]
    begin: int = 0  # what ends before this character is only context
    is_alone: bool = False  # it is all of a text, or much of a request
    is_request: bool = False  # a user wrote it

    @property
    def shown(self) -> str:
        return CONTROL.sub("", self.text[self.start : self.end])


class Score(NamedTuple):
    finding: Finding
    term: Term
    margin: float  # deviations over the bar. Only a score over 0 is a finding.
    subject: Subject | None = None  # the one of its term's that it was read for
