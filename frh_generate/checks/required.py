"""Which of some required words a text has."""

from collections.abc import Iterable
from typing import NamedTuple

from ..lexicon.forms import inflected
from .base import Passage
from .words import Words


class Required(NamedTuple):
    word: str
    forms: tuple[str, ...]
    check: Words

    @classmethod
    def of(cls, word: str) -> "Required":
        return cls(word, forms := tuple(inflected(word)), Words(forms))


class Lacking(NamedTuple):
    """The words that a growing text isn't yet sure to have, each with the character from which to look for it."""

    starts: dict[Required, int]

    @classmethod
    def of(cls, words: Iterable[Required], begin: int) -> "Lacking":
        return cls(dict.fromkeys(words, begin))

    def after(self, text: str, is_final: bool = False) -> "Lacking":
        passage = Passage(text, is_final=is_final)
        scans = {word: word.check.scan(passage, start) for word, start in self.starts.items()}
        return Lacking({word: scan.settled for word, scan in scans.items() if not scan.found})


def missing(words: Iterable[Required], text: str, begin: int = 0) -> list[Required]:
    return list(Lacking.of(words, begin).after(text, is_final=True).starts)
