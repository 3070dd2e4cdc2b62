"""The words of a sentence that could name something, whatever their capitals or script."""

from collections.abc import Iterator

import regex

from ..lexicon.descriptions import is_content_word
from ..lexicon.forms import is_homograph
from .sentences import Span

# Each ideograph is a word, as in Unicode's word boundaries. Signs join what is no word alone: `7-Eleven`, `H&M`, `C++`.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー"
_RUN = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]{{1,40}}"
_WORD = regex.compile(
    rf"(?V1)(?:(?:\p{{N}}{{1,4}}|\p{{L}})-(?=\p{{L}}))?{_RUN}(?:&{_RUN})?[+#]{{0,2}}"
    r"|[\p{Katakana}ー]{1,40}|\p{Hiragana}{1,40}|\p{Thai}{1,40}|\p{Han}"
)
_CLIPPED = regex.compile(r"(?i)(?<=\p{L}['’])(?:[dmst]|ll|[rv]e)\b|\p{L}+n['’]t\b")
_JOINERS = "", " ", "-", "'", "’"


def content_spans(sentence: str) -> Iterator[Span]:
    for match in _WORD.finditer(sentence):
        if (
            any(map(str.isalpha, match[0]))
            and (is_content_word(match[0]) or is_homograph(match[0]))
            and not _CLIPPED.match(sentence, match.start())
        ):
            yield match.span()


def are_joined(text: str, first: Span, second: Span) -> bool:
    """Whether two words could be one name, as in `Wells Fargo` and `Coca-Cola`."""
    return text[first[1] : second[0]] in _JOINERS
