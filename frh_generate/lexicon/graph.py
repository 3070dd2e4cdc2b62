"""WordNet by table row, for code that walks much of it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from . import tables
from .languages import words_of
from .morphology import base_forms

MAX_SYNSETS = 3000  # of a family, nearest kinds first: `animal` has 4,000, and `entity` has every noun


def row(synset: str) -> int:
    """Of a canonical name."""
    return tables.rows_by_name()[synset]


def is_noun(row: int) -> bool:
    return row < count_nouns()


@cache
def count_nouns() -> int:
    """They come before all other rows."""
    return bisect_left(range(len(tables.names())), True, key=lambda row: tables.part_of_speech(row) != "n")


def hypernyms(row: int) -> list[int]:
    return [row + int(step) for step in tables.read("eng/hypernyms")[row].split()]


def kinds(root: int) -> list[int]:
    """Its hyponyms and theirs, nearest first."""
    rows, below = [root], _hyponyms()
    for row in rows:
        rows += below.get(row, [])[: MAX_SYNSETS - len(rows)]
    return rows[1:]


def lemmas(row: int) -> list[str]:
    """Its English words."""
    return tables.read("eng/lemmas")[row].split("\t")


def rank(row: int, place: int) -> int:
    """The synset's place, from 0, among the senses of the word at `place` in its `lemmas`."""
    return int(tables.read("eng/ranks")[row].split()[place])


def likeliest_sense(word: str, languages: Sequence[str]) -> int | None:
    """Of a word, a phrase or an English inflection. English is searched last."""
    key = word.lower()
    for language in (*languages, "eng"):
        if (found := first_senses(language).get(key)) is not None:
            return found
    return next((first_senses("eng")[base] for base in base_forms(key) if base in first_senses("eng")), None)


@cache
def first_senses(language: str) -> dict[str, int]:
    """By word in lower case. Only English ranks its senses, so in other languages it is the commonest synset."""
    rows = words_of(language).rows
    if language == "eng":
        words = "\t".join(rows).lower().split("\t")
        ranks = ((row, rank) for row, own in enumerate(tables.read("eng/ranks")) for rank in own.split())
        return {word: row for word, (row, rank) in zip(words, ranks, strict=True) if rank == "0"}
    counts = list(map(int, tables.read("eng/counts")))
    order = sorted(reversed(range(len(rows))), key=counts.__getitem__)
    return {word: row for row in order if rows[row] for word in rows[row].lower().split("\t")}


@cache
def _hyponyms() -> dict[int, list[int]]:
    found = defaultdict(list)
    for row, steps in enumerate(tables.read("eng/hypernyms")):
        for step in steps.split():
            found[row + int(step)].append(row)
    return found
