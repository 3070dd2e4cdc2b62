"""The forms that count as the same word, and those that would be another.

A word stands for every English inflection of the words that it is a form of, whether or not the dictionary knows it.
An inflection that the dictionary doesn't give counts only if it spells no other word, as `was` would for `WA`.
"""

import re
import unicodedata
from functools import lru_cache

from . import graph, tables
from .descriptions import is_content_word
from .grammar import is_grammar_word
from .morphology import base_forms, guessed_inflections, inflections, possible_bases

_SHORT_WORDS = 3  # letters, up to which WordNet has a symbol or an abbreviation for nearly any string
_LONGEST_ACRONYM = 5  # letters. A longer word in capitals is only shouted.
_CONTRACTIONS = (
    ("do|does|did|is|are|was|were|has|have|had|could|should|would", "not", "n't"),
    ("it|he|she|that|there|here|what", "is", "'s"),
    ("we|you|they", "are", "'re"),
    ("I|we|you|they", "have", "'ve"),
    ("I|we|you|they|it|he|she", "will", "'ll"),
    ("I", "am", "'m"),
)
_MAY_CONTRACT = re.compile(r"(?i)['’]| (?:not|is|are|have|will|am)\b")
_ACCENT = re.compile("[\u0300-\u036f]")


def forms_of(word: str) -> list[str]:
    """One word in all its forms, as a noun, a verb and an adjective."""
    key = _ACCENT.sub("", unicodedata.normalize("NFD", word)).lower()
    if not (key.isascii() and key.isalpha() and len(key) > 1):
        return [word]
    bases = _bases(word, key)
    if is_acronym(word):
        bases = [(base, pos) for base, pos in bases if pos in _common_parts(base)]
        forms = [form for form in [f"{key}s"] if not _is_another_word(form, key)]
    else:
        forms = [form for pos in "nva" for form in _inflected(key, pos)]
    forms += [form for base, pos in bases for form in (base, *_inflected(base, pos))]
    return list(dict.fromkeys([word, *forms]))


def forms_as(phrase: str, pos: str) -> list[str]:
    """A word or phrase of WordNet's, whose part of speech is known, and its inflections as that."""
    key, pos = phrase.lower(), pos.replace("s", "a")
    is_listed = pos in _common_parts(key)
    return [phrase, *(form for form in inflections(phrase, pos) if _counts(form.lower(), key, pos, is_listed))]


def wordings(entry: str) -> list[str]:
    """An entry, and the same with its contractions written out, or with those that it could have."""
    if not _MAY_CONTRACT.search(entry):
        return [entry]
    long = short = entry.replace("’", "'")
    for pronouns, verb, ending in _CONTRACTIONS:
        long = re.sub(rf"(?i)\b({pronouns}){ending}\b", rf"\1 {verb}", long)
        short = re.sub(rf"(?i)\b({pronouns}) {verb}\b", rf"\1{ending}", short)
    return list(dict.fromkeys([entry, long, short]))


def is_word(key: str) -> bool:
    """Whether a text in lower case is an English word or name, or an inflection of one."""
    if not is_content_word(key):
        return True
    rows = graph.senses(key, ["eng"])
    if len(key) > _SHORT_WORDS:
        return bool(rows)
    return len(key) > 1 and any(not {key, *possible_bases(key)}.isdisjoint(graph.lemmas(row)) for row in rows)


def is_common(word: str) -> bool:
    """Whether WordNet has it in small letters, as it has `ford` and `sneakers`, and not only as a name."""
    return word.islower() and any(map(_common_parts, [word, *base_forms(word)]))


def is_acronym(word: str) -> bool:
    """Whether it is in capitals, and not just a common word that someone has written so."""
    return _is_short_capitals(word) and not _common_parts(word.lower())


def is_homograph(word: str) -> bool:
    """Whether it is an acronym that would be a function word in lower case, as `US` and `WHO` are."""
    return len(word) > 1 and word.isupper() and is_grammar_word(word) and _is_listed_so(word)


def may_be_together(phrase: str, together: str) -> bool:
    """`email` is `e-mail` and `redbull` is `Red Bull`, but `apart` isn't `a part`, nor `porque` `por que`."""
    if is_word(key := together.lower()):
        return not is_grammar_word(key) and not graph.senses(key, ["eng"]).keys().isdisjoint(
            graph.senses(phrase, ["eng"])
        )
    return not phrase.islower() or " " not in phrase or all(map(is_word, filter(str.isalpha, phrase.split())))


def _is_short_capitals(word: str) -> bool:
    return word.isupper() and len(word) <= _LONGEST_ACRONYM


def _bases(word: str, key: str) -> list[tuple[str, str]]:
    """The words that it is a form of, each with the part of speech in which it is.

    A name that WordNet knows is a form of nothing: `Mars` doesn't mar. Nor is a noun a past or a degree: `rose`,
    `liver` and `SAT` are things.
    """
    if not word.islower() and _is_listed_so(word):
        return []
    is_thing = ("n" in _common_parts(key) or _is_short_capitals(word)) and not key.endswith(("s", "ing"))
    return [
        (base, pos)
        for base, parts in possible_bases(key).items()
        for pos in sorted(parts & set("n" if is_thing else "nva"))
        if len(base) > 1 and is_grammar_word(base) <= is_grammar_word(key) and key in _inflected(base, pos)
    ]


def _inflected(key: str, pos: str) -> list[str]:
    listed = inflections(key, pos) if pos in _common_parts(key) else []
    forms = dict.fromkeys([*listed, *guessed_inflections(key, pos)])
    return [form for form in forms if _counts(form, key, pos, form in listed)]


def _counts(form: str, key: str, pos: str, is_listed: bool) -> bool:
    """Even a plural that the dictionary gives is no function word: `does` isn't `doe`."""
    if is_listed:
        return pos != "n" or not is_grammar_word(form)
    return not _is_another_word(form, key)


def _is_another_word(form: str, key: str) -> bool:
    others = {base for base, parts in possible_bases(form).items() if parts & _common_parts(base)}
    return is_grammar_word(form) or bool(_common_parts(form)) or bool(others - {key})


@lru_cache(1 << 16)
def _common_parts(key: str) -> set[str]:
    """The parts of speech that it has in lower case, and so not as a name."""
    return {tables.part_of_speech(row).replace("s", "a") for row in _rows(key) if key in graph.lemmas(row)}


def _is_listed_so(word: str) -> bool:
    """Whether WordNet has it in this very letter case."""
    return any(word in graph.lemmas(row) for row in _rows(word))


def _rows(word: str) -> list[int]:
    return graph.index("eng").get(word.lower(), [])
