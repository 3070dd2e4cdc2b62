"""Finding regular expressions in a text that may still grow, in bounded time."""

import math
import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import regex

from ..errors import ConceptError, check_texts
from .base import CONTROL, Finding, Passage, Scan

MAX_PATTERNS = 200
MAX_PATTERN = 1000  # characters
SECONDS = 0.25  # for all of a term's patterns at one token. A sound pattern takes microseconds.
_STRETCH = 50_000  # characters of a finished text, for each of which a pattern gets as long again
_MAX_UNROLLED = 1_000_000  # characters, since compiling writes out every repeat that must occur

_REPEAT = regex.compile(r"(?<=(.))(?:\{[\s,]*?(\d[\d\s]*)|\+)", regex.DOTALL)
_SYNTAX = regex.compile(r"\\[pPN]\{[^}]*\}|\\[xuU]\p{AHex}{2,8}|\\.|\(\?P?<\w+>|\(\?P=\w+\)")
# A partial match doesn't notice that `$` or `\Z` has met the text's end, so a look at the next character goes first.
_END = regex.compile(r"(\$|\\[Zz])|\\.|\[\^?\]?(?:\\.|[^\]])*\]", regex.DOTALL)
# More text can undo the match of a pattern that has one of these: an end anchor, a lookahead, or a bar on backtracking.
_UNDOING = regex.compile(r"\$|\\[Zz]|\(\?[=!>(]|\(\*|[*+?}]\+")
_WORD_START = regex.compile(r"(?r)[\p{Cased}\p{M}]*")


class _Compiled(NamedTuple):
    pattern: regex.Pattern[str]
    unfinished: regex.Pattern[str]  # its partial match starts where the pattern first needs text that isn't there yet
    sure: regex.Pattern[str] | None  # it finds a match that stays one, though it may still grow


class Patterns:
    """A pattern with no capital letter matches in any case. A finding starts with the word in which its match does."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._compiled = [(pattern, *_compile(pattern)) for pattern in patterns]

    def scan(self, passage: Passage, start: int) -> Scan:
        text, places = _visible(passage)
        start, settled, spans = bisect_left(places, start), len(text), []
        deadline = time.process_time() + SECONDS
        for source, pattern, unfinished, sure in self._compiled:
            with _in_time(source, deadline) as options:
                match = pattern.search(text, start, **options)
                reaching = None if passage.is_final else unfinished.search(text, start, partial=True, **options)
                if match and reaching and match.start() >= reaching.start():
                    match = sure and sure.search(text, start, **options)
            if match:
                spans.append(match.span())
            settled = min(settled, reaching.start()) if reaching else settled
        first, end = min(spans, default=(settled, None))
        first, settled = (places[_word_start(text, place, start)] for place in (first, settled))
        return Scan(None if end is None else Finding(first, places[end], "pattern"), min(first, settled))

    def find_all(self, text: str) -> Iterator[Finding]:
        spans, last = [], 0
        for source, pattern, _, _ in self._compiled:
            with _in_time(source, time.process_time() + SECONDS * (1 + len(text) / _STRETCH)) as options:
                spans += [match.span() for match in pattern.finditer(text, **options)]
        for start, end in sorted(spans):
            if start >= last:
                yield Finding(_word_start(text, start, last), end, "pattern")
                last = end


@contextmanager
def _in_time(source: str, deadline: float) -> Iterator[dict[str, Any]]:
    """The options of a search that must end by the deadline."""
    try:
        yield {"concurrent": False, "timeout": max(deadline - time.process_time(), 1e-3)}
    except (TimeoutError, MemoryError):
        raise ConceptError(
            f"The pattern {source!r} takes too long to match. Simplify it: a repeat inside a repeat, as in (a+)+, is "
            "the usual cause."
        ) from None


def clean_patterns(patterns: Iterable[str]) -> list[str]:
    """The distinct patterns, if all of them can be used."""
    if isinstance(patterns, str):
        raise ConceptError(f"Expected a list of patterns, such as [{patterns!r}].")
    cleaned = list(dict.fromkeys(check_texts("pattern", patterns)))
    if len(cleaned) > MAX_PATTERNS:
        raise ConceptError(f"A concept takes at most {MAX_PATTERNS} patterns at a time, got {len(cleaned):,}.")
    for pattern in cleaned:
        if Patterns([pattern]).scan(Passage(""), 0).found:
            raise ConceptError(f"The pattern {pattern!r} matches an empty text, so no reply could avoid it.")
    return cleaned


def _compile(source: str) -> _Compiled:
    if len(source) > MAX_PATTERN:
        raise ConceptError(f"A pattern has at most {MAX_PATTERN:,} characters: {source[:40]!r}...")
    if _unrolled(source) > _MAX_UNROLLED:
        raise ConceptError(f"The pattern {source!r} has too many repeats, or repeats that are too long.")
    has_capital = any(map(str.isupper, _SYNTAX.sub("", source))) or r"\p{L" in source.replace(r"\p{L}", "")
    try:
        pattern = regex.compile(source, 0 if has_capital else regex.IGNORECASE)
        end_of_comment = "\n" if pattern.flags & regex.VERBOSE else ""
        probing = _END.sub(lambda match: (r"(?:\n?[\s\S](?!)|)" if match[1] else "") + match[0], source)
        unfinished = regex.compile(f"(?:{probing}{end_of_comment})(?!)", pattern.flags)
        sure = regex.compile(rf"(?:{source}{end_of_comment})(?=[\s\S])", pattern.flags)
        return _Compiled(pattern, unfinished, None if _UNDOING.search(source) else sure)
    except (regex.error, RecursionError, ValueError) as error:
        raise ConceptError(f"The pattern {source!r} isn't a regular expression: {error}.") from error


def _unrolled(source: str) -> int:
    """A bound on its compiled size, which takes every repeated group to be inside the others."""
    groups, singles = [1], [1]
    for before, least in _REPEAT.findall(source):
        count = int("".join(least.split()) or 1) + 1
        (groups if before == ")" or before.isspace() else singles).append(count)
    return len(source) * max(singles) * math.prod(groups)


def _visible(passage: Passage) -> tuple[str, Sequence[int]]:
    """The model's own text without its control tokens, and where each character, and the end, stands in the passage."""
    text, places = passage.text[passage.begin :], range(passage.begin, len(passage.text) + 1)
    if not CONTROL.search(text):
        return text, places
    return CONTROL.sub("", text), [place for place in places if not CONTROL.match(passage.text, place)]


def _word_start(text: str, place: int, earliest: int) -> int:
    is_inside = place == len(text) or text[place].isalpha()
    match = _WORD_START.match(text, min(earliest, place), place)
    return max(match.start() if match and is_inside else place, earliest)
