"""One language's lemmas, searchable by word."""

import difflib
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


class LemmaRows:
    """Rows of tab-separated lemmas, one for each synset."""

    def __init__(self, rows: list[str]) -> None:
        self.rows = rows

    @cached_property
    def _index(self) -> dict[str, tuple[int, ...]]:
        """The rows of each folded word."""
        index: dict[str, tuple[int, ...]] = {}
        for row, text in enumerate(self.rows):
            for word in text.lower().split("\t") if text else ():
                index[word] = (*index.get(word, ()), row)
        return index

    def lemmas(self, row: int) -> list[str]:
        return self.rows[row].split("\t") if self.rows[row] else []

    def find(self, key: str) -> dict[int, int]:
        """The rows that have a folded word, each with the word's position in it."""
        return {row: self.rows[row].lower().split("\t").index(key) for row in self._index.get(key, ())}

    def near(self, key: str, count: int) -> list[str]:
        """The words spelt most like a folded word, among those of about its length that start or end as it does."""
        alike = (word for word in self._index if word[0] == key[:1] or word.endswith(key[1:]))
        candidates = {word for word in alike if abs(len(word) - len(key)) <= 2}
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
