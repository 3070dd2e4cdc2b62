"""Language codes, and where each language's words come from."""

import re
from collections.abc import Iterable
from functools import cache

from ..errors import ConceptError
from . import tables, user_data
from .words import LemmaRows

SHIPPED = ("eng", "fra", "ita", "por", "spa", "tha", "deu_wikt", "hin_wikt")

_ALIASES = dict(zip(("en", "fr", "it", "pt", "es", "th", "de", "hi"), SHIPPED, strict=True))
_ALIASES |= {"deu": "deu_wikt", "hin": "hin_wikt"}


def check_languages(languages: str | Iterable[str]) -> tuple[str, ...]:
    """The canonical codes of some languages, without duplicates. Refuses any whose words can't be loaded."""
    codes = tuple(dict.fromkeys(map(_code, [languages] if isinstance(languages, str) else languages)))
    if not codes:
        raise ConceptError(f"Give at least one language. The shipped ones are {', '.join(SHIPPED)}.")
    for code in codes:
        if code not in SHIPPED:
            _load(code)
    return codes


def words_of(language: str) -> LemmaRows:
    return _load(language if language in SHIPPED else _code(language))


def _code(language: str) -> str:
    code = str(language).strip().lower()
    code = _ALIASES.get(code, code)
    if not isinstance(language, str) or not re.fullmatch(r"[a-z]{3}(_[a-z]+)?", code):
        raise ConceptError(
            f"Unknown language {language!r}. Use one of {', '.join(SHIPPED)}, "
            "or a three-letter Open Multilingual WordNet code such as 'jpn'."
        )
    return code


@cache
def _load(code: str) -> LemmaRows:
    return LemmaRows(tables.read(f"{code}/lemmas") if code in SHIPPED else user_data.lemma_rows(code))
