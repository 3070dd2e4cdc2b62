"""One language's lemmas, searchable by word."""

import difflib
import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property

from ..errors import ConceptError, check_texts

MAX_WORDS, MAX_REQUIRED = 20_000, 50
MAX_WORD_LENGTH = 200
# Wordnets mark a concept that the language has no word for with a pseudo-lemma.
_NOT_WORDS = {"", "GAP!", "PSEUDOGAP!"}
APOSTROPHES = "'’‘ʼ′´`"
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def as_text(word: str) -> str:
    """A word as running text has it: NFC, with single spaces for underscores."""
    return " ".join(unicodedata.normalize("NFC", word).replace("_", " ").split())


def is_unspaced(text: str) -> bool:
    """Whether the text starts in a script that puts no spaces between words."""
    return unicodedata.name(text[:1] or " ", "").startswith(_UNSPACED_SCRIPTS)


def fold(word: str) -> str:
    """The form in which words are compared."""
    return as_text(word).lower()


def pack(lemmas: Iterable[str]) -> str:
    """A synset's lemmas as one table row, without duplicates or pseudo-lemmas."""
    return "\t".join(word for word in dict.fromkeys(map(as_text, lemmas)) if word not in _NOT_WORDS)


class Words:
    """Rows of tab-separated lemmas, one for each synset.

    A search scans the text, which takes a few milliseconds. Building a dictionary would cost a hundred searches.
    """

    def __init__(self, rows: list[str]) -> None:
        self.rows = rows

    @cached_property
    def _text(self) -> str:
        """The rows in lower case, with a tab on both sides of every lemma."""
        return "\t" + "\t\n\t".join(self.rows).lower() + "\t"

    def lemmas(self, row: int) -> list[str]:
        return self.rows[row].split("\t") if self.rows[row] else []

    def find(self, key: str) -> dict[int, int]:
        """The rows that have a folded word, each with the word's position in it."""
        found: dict[int, int] = {}
        row = start = 0
        while key and (at := self._text.find(f"\t{key}\t", start + bool(found))) >= 0:
            row += self._text.count("\n", start, at)
            found[row] = self.rows[row].lower().split("\t").index(key)
            start = at
        return found

    def find_all(self, keys: Iterable[str]) -> dict[str, dict[int, int]]:
        """`find` for many words, in one scan."""
        found: dict[str, dict[int, int]] = {key: {} for key in keys}
        for row, text in enumerate(self.rows):
            for place, word in enumerate(text.lower().split("\t")):
                if word in found:
                    found[word].setdefault(row, place)
        return found

    def near(self, key: str, count: int) -> list[str]:
        """The words spelt most like a folded word, among those of about its length that start or end as it does."""
        rest = rf"[^\t\n]{{{max(len(key) - 3, 0)},{len(key) + 1}}}"
        pattern = rf"\t({re.escape(key[:1])}{rest}|[^\t\n]{{0,2}}{re.escape(key[1:])})(?=\t)"
        candidates = set(re.findall(pattern, self._text))
        # difflib rates two swapped letters poorly in a short word: `dgo` would miss `dog`.
        swaps = (key[:i] + key[i + 1] + key[i] + key[i + 2 :] for i in range(len(key) - 1))
        swapped = [word for word in swaps if word in candidates]
        return list(dict.fromkeys(swapped + difflib.get_close_matches(key, candidates, n=count, cutoff=0.7)))[:count]


def clean_words(words: Iterable[str]) -> list[str]:
    """The distinct words, without blank ones or stray spaces."""
    if isinstance(words, str) or not isinstance(words, Iterable):
        raise ConceptError(f"Expected a list of words, such as [{words!r}].")
    cleaned: dict[str, None] = {}
    for word in words:
        if not isinstance(word, str):
            raise ConceptError(f"Each word must be a string, got {word!r}.")
        if len(word) > MAX_WORD_LENGTH:
            raise ConceptError(f"A word or phrase has at most {MAX_WORD_LENGTH} characters: {word[:40]!r}...")
        if word.strip():
            check_texts("word", word)
            cleaned[" ".join(unicodedata.normalize("NFC", word).split())] = None
        if len(cleaned) > MAX_WORDS:
            raise ConceptError(f"A concept has at most {MAX_WORDS:,} words.")
    if not cleaned:
        raise ConceptError("No usable words: the list is empty or blank.")
    return list(cleaned)


def clean_required(words: Iterable[str]) -> list[str]:
    if len(cleaned := clean_words(words)) > MAX_REQUIRED:
        raise ConceptError(f"At most {MAX_REQUIRED} words can be required, got {len(cleaned):,}.")
    return cleaned
