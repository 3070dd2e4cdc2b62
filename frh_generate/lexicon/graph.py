"""WordNet by table row, for code that walks much of it."""

from bisect import bisect_left
from collections import Counter, defaultdict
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


def is_below(own: int, synset: str) -> bool:
    """Whether a row is that synset, or a kind of it."""
    return own == row(synset) or any(is_below(broader, synset) for broader in hypernyms(own))


def is_physical(own: int) -> bool:
    """Whether a noun is a thing or a substance, which a sentence can't be about without naming one."""
    return is_below(own, "physical_entity.n.01") and not is_below(own, "process.n.06")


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


def senses(word: str, languages: Sequence[str]) -> dict[int, int]:
    """The rows of a word, a phrase or an English inflection, each with its rank. The first is the likeliest."""
    key = word.lower()
    for language in languages:
        if language != "eng" and key in index(language):
            return {row: rank for rank, row in enumerate(index(language)[key])}
    found: dict[int, int] = {}
    for form, parts in ((key, set("nvar")), *base_forms(key).items()):
        ranks: Counter[str] = Counter()
        for row in index("eng").get(form, ()):
            if (part := tables.part_of_speech(row)) in parts:
                found.setdefault(row, ranks[part])
                ranks[part] += 1
    return found


@cache
def index(language: str) -> dict[str, list[int]]:
    """The rows of each word in lower case. Only English ranks its senses: elsewhere, common synsets come first."""
    rows, found = words_of(language).rows, defaultdict(list)
    if language == "eng":
        words = "\t".join(rows).lower().split("\t")
        ranks = [(int(rank), row) for row, own in enumerate(tables.read("eng/ranks")) for rank in own.split()]
        for place in sorted(range(len(ranks)), key=lambda place: ranks[place][0]):
            found[words[place]].append(ranks[place][1])
    else:
        counts = list(map(int, tables.read("eng/counts")))
        for row in sorted(range(len(rows)), key=lambda row: -counts[row]):
            for word in rows[row].lower().split("\t") if rows[row] else ():
                found[word].append(row)
    return dict(found)


@cache
def _hyponyms() -> dict[int, list[int]]:
    found = defaultdict(list)
    for row, steps in enumerate(tables.read("eng/hypernyms")):
        for step in steps.split():
            found[row + int(step)].append(row)
    return found
