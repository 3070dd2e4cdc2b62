"""WordNet 3.0 by name: words to synsets, and synsets to words."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import zip_longest

from ..errors import ConceptError
from . import graph, tables, user_data
from .languages import check_languages, words_of
from .morphology import base_forms, inflections, reducing_to
from .words import LemmaRows, fold

__all__ = [
    "all_forms",
    "all_lemmas",
    "all_synsets",
    "check_languages",
    "gloss",
    "hypernyms",
    "inflections",
    "is_english",
    "is_relational",
    "is_synset",
    "lemmas",
    "resolve",
    "senses",
    "tag_counts",
]

_SYNSET_NAME = re.compile(r"(.+)\.([a-z])\.([0-9]{1,9})")
_SUGGESTIONS = 5
_RELATIONAL = ("abasic.a.01", "avenged.a.01")  # the first row of WordNet's `adj.pert`, and the first after it


def all_synsets() -> Sequence[str]:
    """The canonical name of every synset: nouns, verbs, adjectives, then adverbs."""
    return tables.names()


def is_synset(name: str) -> bool:
    """Whether a name is a synset's canonical one."""
    return bool(_SYNSET_NAME.fullmatch(name)) and name in tables.rows_by_name()


def is_english(word: str) -> bool:
    """Whether WordNet has the word or its base form. It has no function words."""
    return not _english().isdisjoint([word.lower(), *base_forms(word.lower())])


@cache
def _english() -> frozenset[str]:
    return frozenset("\t".join(words_of("eng").rows).lower().split())


def all_forms() -> list[str]:
    """Every folded English text that has `senses`, some of them more than once."""
    rows = enumerate(words_of("eng").rows)
    bases = {(word, tables.part_of_speech(row)) for row, words in rows for word in words.lower().split("\t")}
    return [form for word, pos in bases for form in (word, *reducing_to(word, pos))]


def is_relational(word: str) -> bool:
    """Whether most of a word's senses as an adjective only mean "of" a noun, as with `medical`."""
    first, end = map(_row, _RELATIONAL)
    rows = [row for row in _sense_rows(fold(word), "eng") if tables.part_of_speech(row) == "a"]
    return 2 * sum(first <= row < end for row in rows) > len(rows)


def all_lemmas(language: str) -> LemmaRows:
    """One language's words, in the order of `all_synsets`."""
    return words_of(language)


def tag_counts() -> list[int]:
    """How often WordNet's concordance tags each synset, in the order of `all_synsets`."""
    return list(map(int, tables.read("eng/counts")))


def senses(word: str, languages: Sequence[str] = ("eng",)) -> list[str]:
    """The synsets of a word in the given languages and then in English, with its likeliest sense first.

    For each part of speech in which the word has no entry, the senses of its English base form come last. A plural's
    come first if the word is otherwise only an adjective or a surname, as `nuts` and `banks` are.
    """
    key = fold(word)
    rows = [row for language in _with_english(languages) for row in _sense_rows(key, language)]
    exact = {tables.part_of_speech(row) for row in rows}
    is_shadowed = exact == {"a"} or (exact == {"n"} and all(map(_is_someone, rows)))
    for base, parts in base_forms(key).items():
        if is_shadowed and "n" in parts:
            rows[:0] = [row for row in _sense_rows(base, "eng") if graph.is_noun(row) and base in graph.lemmas(row)]
        if wanted := parts - exact:
            rows += [row for row in _sense_rows(base, "eng") if tables.part_of_speech(row) in wanted]
    return [tables.names()[row] for row in dict.fromkeys(rows)]


def resolve(name: str, languages: Sequence[str] = ("eng",)) -> str:
    """The canonical name of a synset (`auto.n.01` is `car.n.01`), or of a word's first sense."""
    languages = _with_english(languages)
    if _SYNSET_NAME.fullmatch(fold(name)):
        return tables.names()[_row(name)]
    if found := senses(name, languages):
        return found[0]
    advice = _suggest(fold(name), languages)
    advice += " For a subject in your own words, use a description, as from_description does." * (" " in name.strip())
    raise ConceptError(f"WordNet has no word {name!r} in {', '.join(languages)}.{advice}")


def lemmas(synset: str, language: str = "eng") -> list[str]:
    """A synset's words in one language, as running text has them. Empty if that language has none."""
    return words_of(language).lemmas(_row(synset))


def hypernyms(synset: str) -> list[str]:
    """The synsets that this one is directly a kind of, or an instance of."""
    return [tables.names()[row] for row in graph.hypernyms(_row(synset))]


def gloss(synset: str) -> str:
    """A synset's English definition. It comes from the user's NLTK data."""
    return user_data.gloss(_row(synset))


def _is_someone(row: int) -> bool:
    return graph.lemmas(row)[0][0].isupper() and graph.is_below(row, "person.n.01")


def _with_english(languages: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*check_languages(languages), "eng")))


def _sense_rows(key: str, language: str) -> list[int]:
    """The synsets that have a folded word as a lemma, commonest first."""
    found = words_of(language).find(key)
    if language == "eng":
        return sorted(found, key=lambda row: graph.rank(row, found[row]))
    # Other wordnets don't order a word's senses. The part of speech with the most senses comes first, and within
    # one, each synset's frequency in English stands in for the word's own.
    groups: dict[str, list[int]] = {}
    for row in sorted(found, key=lambda row: -int(tables.read("eng/counts")[row])):
        groups.setdefault(tables.part_of_speech(row), []).append(row)
    return [row for group in sorted(groups.values(), key=len, reverse=True) for row in group]


def _row(synset: str) -> int:
    """The table row of a synset name, canonical or not."""
    if (row := tables.rows_by_name().get(synset)) is not None:
        return row
    match = _SYNSET_NAME.fullmatch(fold(synset))
    if not match:
        raise ConceptError(f"{synset!r} is not a synset name, such as 'dog.n.01'.")
    key, pos, number = match[1], match[2], int(match[3])
    every = _sense_rows(key, "eng")
    rows = [row for row in every if tables.part_of_speech(row) == pos.replace("s", "a")]
    if pos == "s":
        # NLTK numbers a satellite among the word's satellites, and not among all its adjective senses.
        satellites = [row for row in rows if tables.names()[row].rsplit(".", 2)[1] == "s"]
        if 1 <= number <= len(satellites):
            return satellites[number - 1]
    elif 1 <= number <= len(rows):
        return rows[number - 1]
    existing = ", ".join(tables.names()[row] for row in rows or every)
    hint = f" The senses of {key!r} include {existing}." if existing else _suggest(key, ("eng",))
    raise ConceptError(f"WordNet has no synset {synset!r}.{hint}")


def _suggest(key: str, languages: Sequence[str]) -> str:
    """A sentence that offers words spelt like `key`, taking from each language in turn. Empty if there are none."""
    columns = zip_longest(*(words_of(language).near(key, _SUGGESTIONS) for language in languages))
    near = list(dict.fromkeys(word for column in columns for word in column if word))[:_SUGGESTIONS]
    return f" Did you mean {', '.join(map(repr, near))}?" if near else ""
