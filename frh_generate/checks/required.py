"""Which of some required words a text has."""

from collections.abc import Iterable
from typing import NamedTuple

from ..lexicon.morphology import inflections
from .base import Passage
from .words import Words


class Required(NamedTuple):
    word: str
    forms: tuple[str, ...]  # those that a search may write
    check: Words

    @classmethod
    def of(cls, word: str) -> "Required":
        check, forms = Words([word]), dict.fromkeys([word, *inflections(word, "n"), *inflections(word, "v")])
        return cls(word, tuple(form for form in forms if form == word or check.scan(Passage(form), 0).found), check)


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
