"""Exceptions to a check: `oat milk`, where `milk` is banned."""

from collections.abc import Iterator
from typing import NamedTuple

from .base import Check, Finding, Passage, Scan
from .words import Words

_REACH = 200  # characters on each side of a finding, within which an allowed phrase that covers it lies


class Excepting(NamedTuple):
    """It finds what `check` does, unless that lies inside one of the `allowed` words or phrases."""

    check: Check
    allowed: Words

    def scan(self, passage: Passage, start: int) -> Scan:
        earliest = len(passage.text)
        while True:
            found, settled = self.check.scan(passage, start)
            earliest = min(earliest, settled) if found is None or settled < found.start else earliest
            if found is None:
                return Scan(None, earliest)
            if (is_allowed := covers(self.allowed, passage, found.start, found.end)) is not True:
                return Scan(found if is_allowed is False else None, min(earliest, found.start))
            start = found.start + 1

    def find_all(self, text: str) -> Iterator[Finding]:
        for found in self.check.find_all(text):
            if not covers(self.allowed, Passage(text), found.start, found.end):
                yield found


def covers(allowed: Words, passage: Passage, start: int, end: int) -> bool | None:
    """Whether an allowed phrase covers these characters. None if that depends on what is still to come."""
    first, last = max(start - _REACH, 0), end + _REACH
    # All before `end` is only context, so a phrase that is found reaches that far.
    near = Passage(passage.text[first:last], end - 1 - first, passage.is_final or len(passage.text) > last)
    found, settled = allowed.scan(near, 0)
    return True if found and first + found.start <= start else None if first + settled <= start else False


def words_of(check: Check) -> Words | None:
    """The list that a check looks for, if it has one."""
    inner = check.check if isinstance(check, Excepting) else check
    return inner if isinstance(inner, Words) else None
