"""The forms that count as the same word, and those that would be another."""

import re

from . import graph, tables
from .descriptions import is_content_word
from .morphology import base_forms, inflections, is_irregular

_SHORT_WORDS = 3  # letters, up to which WordNet has a symbol or an abbreviation for nearly any string


def forms_of(word: str, pos: str | None = None) -> list[str]:
    """A word or phrase, its inflections, and those run together. Without `pos`, a noun that may be a verb too."""
    parts = [pos] if pos else ["n", "v"] if _is_mostly_verb(word) else ["n"]
    forms = [word, *(form for part in parts for form in inflections(word, part) if _is_form(form, word, part))]
    return forms + [_together(form) for form in forms if _may_be_together(word)]


def inflected(word: str) -> list[str]:
    """A word or phrase in each form that it has as a noun or as a verb, also where that form is another word."""
    parts = {tables.part_of_speech(row) for row in _rows(word)}
    plurals = [form for form in inflections(word) if "n" in parts or (not parts and _is_form(form, word, "n"))]
    return list(dict.fromkeys([word, *plurals, *inflections(word, "v")]))


def is_word(key: str) -> bool:
    """Whether a text in lower case is an English word or name, or an inflection of one."""
    if not is_content_word(key):
        return True
    rows = graph.senses(key, ["eng"])
    if len(key) > _SHORT_WORDS:
        return bool(rows)
    return len(key) > 1 and any(not {key, *base_forms(key)}.isdisjoint(graph.lemmas(row)) for row in rows)


def is_acronym(word: str) -> bool:
    """Whether it is in capitals, and not just a common word that someone has written so."""
    return word.isupper() and not any(word.lower() in graph.lemmas(row) for row in _rows(word))


def is_homograph(word: str) -> bool:
    """Whether it is an acronym that would be a function word in lower case, as `US` and `WHO` are."""
    if len(word) < 2 or not word.isupper() or is_content_word(word):
        return False
    return any(word in graph.lemmas(row) for row in _rows(word))


def _is_form(form: str, word: str, pos: str) -> bool:
    """`was` is no plural of `WA`, nor `news` of `new`, and `rose` is as much a flower as the past of `rise`."""
    key, own = form.lower(), word.lower()
    if not is_content_word(key):
        return False
    if pos == "v" and is_irregular(key) and not key.endswith(("ed", "ing")):
        return not any(graph.is_noun(row) and key in graph.lemmas(row) for row in _rows(key))
    if any(tables.part_of_speech(row) == pos.replace("s", "a") and own in graph.lemmas(row) for row in _rows(own)):
        return True
    return not any(map(_rows, {key, *base_forms(key)} - {own}))


def _is_mostly_verb(word: str) -> bool:
    return word.islower() and any(tables.part_of_speech(row) == "v" for row in _rows(word)[:1])


def _may_be_together(phrase: str) -> bool:
    """`email` is `e-mail` and `RedBull` is `Red Bull`, but `apart` isn't `a part`, nor `porque` `por que`."""
    key = _together(phrase).lower()
    if key == phrase.lower():
        return False
    if is_word(key):
        return not set(_rows(key)).isdisjoint(_rows(phrase))
    return not phrase.islower() or " " not in phrase or all(map(is_word, phrase.split()))


def _together(phrase: str) -> str:
    return re.sub(r"(?<=[^\W\d_])[ _\-\u2010\u2011](?=[^\W_])", "", phrase)


def _rows(word: str) -> list[int]:
    return graph.index("eng").get(word.lower(), [])
