"""The sentences of a corpus that use a word."""

import hashlib
import heapq
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import regex

from ..errors import ConceptError, check_texts
from ..io.folders import read_corpus
from ..io.text import MAX_CHARACTERS
from ..lexicon.wordnet import inflections
from ..lexicon.words import APOSTROPHES, is_unspaced

_REACH = 300  # characters kept on each side of the word
_WRAPPED = 45  # characters from which a line that stops in mid-sentence was probably wrapped
_ABBREVIATIONS = {"mr", "mrs", "ms", "dr", "prof", "st", "co", "inc", "corp", "vs", "e.g", "i.e", "u.s", "no"}


class Use(NamedTuple):
    text: str
    start: int  # of the word's first appearance
    end: int


class Word:
    """Matches a word or phrase and its plural, whole, in any letter case."""

    def __init__(self, word: str) -> None:
        if not isinstance(word, str):
            raise ConceptError(f"Expected a word, got {word!r}.")
        self.text = _clean(check_texts("word", word)[0])
        if len(self.text) > 100:
            raise ConceptError("The word has more than 100 characters. The word comes first, and then the corpus.")
        self.forms = [self.text, *inflections(self.text, "n")]
        body = "|".join(r"\s+".join(map(regex.escape, form.split())) for form in self.forms)
        body = regex.sub(f"[{APOSTROPHES}]", f"[{APOSTROPHES}]", body)
        self._pattern = regex.compile(body if is_unspaced(self.text) else rf"(?<!\w)(?:{body})(?!\w)", regex.I)

    def is_in(self, text: str) -> bool:
        return self._pattern.search(unicodedata.normalize("NFC", text)) is not None

    def use(self, sentence: str) -> Use | None:
        """The sentence on one line, cut around the word if it is long."""
        text = _clean(sentence)
        if (match := self._pattern.search(text)) is None:
            return None
        first, last = max(0, match.start() - _REACH), match.end() + _REACH
        first = text.find(" ", first, match.start()) + 1 or first if first else 0
        last = max(text.rfind(" ", match.end(), last), 0) or last if last < len(text) else last
        return Use(text[first:last], match.start() - first, match.end() - first)


def _clean(text: str) -> str:
    """JSON can hold half of a character, as in a post that was cut short, and no tokenizer reads that."""
    return " ".join(unicodedata.normalize("NFC", regex.sub(r"[\ud800-\udfff]", "\ufffd", text)).split())


def sample(uses: Iterable[Use], size: int, seed: int) -> list[Use]:
    """Up to `size` distinct uses, at random: those with the lowest hash, so the corpus's order doesn't matter."""
    heap: list[tuple[int, Use]] = []
    held: set[Use] = set()
    for use in uses:
        if use not in held:
            rank = int.from_bytes(hashlib.sha256(f"{seed} {use.text}".encode(errors="replace")).digest()[:8], "big")
            held.add(use)
            heapq.heappush(heap, (-rank, use))
            if len(heap) > size:
                held.remove(heapq.heappop(heap)[1])
    return [use for _, use in sorted(heap, reverse=True)]


def uses_in(source: str, word: Word, column: str) -> Iterator[Use]:
    """From a text file, a table, a hub data set, or a folder of files."""
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

    parameters = PunktParameters()  # untrained, so it needs no download
    parameters.abbrev_types = set(_ABBREVIATIONS)
    splitter = PunktSentenceTokenizer(parameters)
    passages = (passage for lines in read_corpus(source, column) for passage in _passages(lines))
    for passage in filter(word.is_in, passages):
        yield from filter(None, map(word.use, splitter.tokenize(passage)))


def _passages(lines: Iterable[str]) -> Iterator[str]:
    """Lines, joined where a paragraph was wrapped. A corpus of one sentence a line needn't have full stops."""
    passage: list[str] = []
    length, has_capitals = 0, False
    for line in map(str.strip, lines):
        goes_on = passage and len(passage[-1]) >= _WRAPPED and regex.search(r"[\w,;]$", passage[-1])
        if passage and not (goes_on and has_capitals and line[:1].islower() and length < MAX_CHARACTERS):
            yield " ".join(passage)
            passage, length, has_capitals = [], 0, False
        passage.append(line)
        length, has_capitals = length + len(line), has_capitals or line != line.lower()
    yield " ".join(passage)
