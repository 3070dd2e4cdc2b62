"""What every check is asked, and what it answers."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import regex

# No decoded text has a surrogate. So one can stand for a control token, and no text can pass for that token.
FIRST_CONTROL = 0xD800
CONTROL = regex.compile(r"[\ud800-\udfff]")


class Passage(NamedTuple):
    """A text that may still grow."""

    text: str
    begin: int = 0  # where the model's own text starts. What comes before it is context.
    is_final: bool = True  # nothing will follow


class Finding(NamedTuple):
    start: int
    end: int
    reason: str  # "word", "pattern" or "misspelling"; or, from reading a sentence, "member" or "topic"


class Scan(NamedTuple):
    found: Finding | None  # the first that no further text could undo
    settled: int  # whatever follows, no other finding will start before this character


class Check(Protocol):
    def scan(self, passage: Passage, start: int) -> Scan:
        """Look for findings that start at character `start` or later."""

    def find_all(self, text: str) -> Iterator[Finding]:
        """Those of a finished text, in order and with no overlap, in a time that follows its length."""
