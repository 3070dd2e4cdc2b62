"""A synset's family: the words for its kinds, such as `poodle` for `dog`."""

from functools import lru_cache
from typing import NamedTuple

from . import graph, tables, wordnet
from .descriptions import is_content_word


class Family(NamedTuple):
    sure: tuple[str, ...] = ()  # they mean nothing else, or seldom: `poodle`
    doubtful: tuple[str, ...] = ()  # they often do: `toy`


@lru_cache(64)
def family_of(synset: str, languages: tuple[str, ...]) -> Family:
    """It leaves out the synset's own words, and those that any text needs."""
    members = _members(graph.row(synset))
    own = {word.lower() for language in languages for word in wordnet.lemmas(synset, language)}
    verdicts: dict[str, bool] = {}
    for language in languages:
        table = wordnet.all_lemmas(language)
        words = [word for row in members for word in table.lemmas(row) if word.lower() not in own]
        words = list(filter(can_be_banned, words)) if language == "eng" else words
        for word in words:
            verdicts[word] = verdicts.get(word, True) and _is_sure(table.find(word.lower()), members, language)
    return Family(*(tuple(word for word in verdicts if verdicts[word] == wanted) for wanted in (True, False)))


def is_kind_of(synset: str, broader: str) -> bool:
    return graph.row(synset) in _members(graph.row(broader))


def kinds_of(synset: str) -> frozenset[int]:
    """The rows that its family is drawn from, its own included."""
    return frozenset(_members(graph.row(synset)))


def is_sure_word(word: str, synset: str, languages: tuple[str, ...]) -> bool:
    """Whether one of a synset's own words seldom means anything else. `arm` often means no weapon."""
    members, senses = _members(graph.row(synset)), {own: graph.index(own).get(word.lower(), []) for own in languages}
    english = senses.pop("eng", [])
    is_first = not english or (english[0] in members and all(map(graph.is_noun, english)))
    return is_first and all(row in members for rows in senses.values() for row in rows)


def count_kinds(synset: str) -> int:
    """The synsets that its family is drawn from, itself included."""
    return len(_members(graph.row(synset)))


def can_be_banned(word: str) -> bool:
    """Matching ignores case, so a symbol such as `OR` for Oregon would ban a function word, as `can` would."""
    is_symbol = word.isascii() and len(word.replace(".", "")) <= (1 if word.islower() else 2)
    return is_content_word(word) and not is_symbol


def _is_sure(senses: dict[int, int], members: dict[int, None], language: str) -> bool:
    """Whether a word's first sense is in the family, and it has one part of speech. Only English ranks its senses."""
    if language != "eng":
        return senses.keys() <= members.keys()
    first = min(senses, key=lambda row: graph.rank(row, senses[row]))
    return first in members and len(set(map(tables.part_of_speech, senses))) == 1


def _members(root: int) -> dict[int, None]:
    return dict.fromkeys([root, *graph.kinds(root)])
