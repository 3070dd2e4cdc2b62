"""Where a sentence ends."""

from collections.abc import Iterator

import regex

from ..lexicon.grammar import ABBREVIATIONS

Span = tuple[int, int]

LONGEST = 300  # characters, after which a text with no full stop is cut between words

# The number of a list's item ends no sentence, nor does `Dr.`, nor a stop before a small letter, as in `2 tbsp. of`.
# A line that ends in a colon, or that opens a block of code, belongs to the next one.
_STOP = r"(?<!\b(?:\p{Lu}|(?i:\L<abbreviations>|e\.g|i\.e)))\.|[!?]"
_SPACED = rf"(?:{_STOP})[^\w\s]{{0,4}}(?=[^\S\n]*+\n|[^\S\n]++\P{{Ll}})"
_UNSPACED = r"[\p{Sentence_Terminal}--[.!?]]|(?<!:[^\w\n]{0,3}|```\w{1,20})\n"
_ROW = r"\w[^\w\n]{0,60}\| {0,2}\n"  # of a table, whose cells may be numbers, or be padded
SENTENCE_END = regex.compile(
    rf"(?V1)(?<=(?:[\p{{L}}\p{{M}}]|\d{{3}})[^\w\n]{{0,8}}(?:{_SPACED}|{_UNSPACED})|{_ROW})",
    abbreviations=ABBREVIATIONS,
)
_LAST_SPACE = regex.compile(r"(?r)(?<=\S)\s")


def sentence_end(text: str, start: int, is_final: bool) -> int | None:
    """Where the sentence that begins at `start` ends, unless it may still go on."""
    if start >= len(text):
        return None
    if end := SENTENCE_END.search(text, start + 1, start + LONGEST + 1):
        return end.start()
    if len(text) - start > LONGEST:
        return last_break(text, start, start + LONGEST)
    return len(text) if is_final else None


def ends_sentence(text: str) -> bool:
    """Whether a text could stop here."""
    return any(SENTENCE_END.match(f"{own}\n", len(own)) for own in (text, text.rstrip()))


def last_break(text: str, start: int, end: int) -> int:
    """The end of the last whole word between two places, or the second if there is none."""
    space = _LAST_SPACE.search(text, start + 1, end)
    return space.start() if space else end


def sentences(text: str) -> Iterator[Span]:
    start = 0
    while end := sentence_end(text, start, True):
        yield start, end
        start = end
