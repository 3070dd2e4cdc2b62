"""Where a sentence ends, and which of its words could name something."""

from collections.abc import Iterator

import regex

from ..lexicon.descriptions import is_content_word

Span = tuple[int, int]

LONGEST = 300  # characters, after which a text with no full stop is cut between words

# The number of a list's item ends no sentence, nor does `Dr.`. A line that ends in a colon belongs to the next one.
_STOP = r"(?<!\b(?:\p{Lu}|[DMS][rst]|Mrs|e\.g|i\.e|vs))\.|[!?]"
SENTENCE_END = regex.compile(
    rf"(?<=(?:\p{{L}}|\d{{3}})[^\w\n]{{0,8}}(?:(?:{_STOP})[^\w\s]{{0,4}}(?=\s)|[。！？]|(?<!:[^\w\n]{{0,3}})\n))"
)
_LAST_SPACE = regex.compile(r"(?r)(?<=\S)\s")
_NAME = r"\p{Lu}[\p{L}\p{M}\p{N}+#]{0,39}"
_WORD = regex.compile(rf"{_NAME}(?:[ -]{_NAME}){{0,4}}|\p{{L}}[\p{{L}}\p{{M}}\p{{N}}]{{0,39}}")
_CLIPPED = regex.compile(r"(?<=\p{L}['’])(?:[dmst]|ll|[rv]e)\b|\p{L}+n['’]t\b")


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
    return any(SENTENCE_END.match(f"{own} ", len(own)) for own in (text, text.rstrip()))


def last_break(text: str, start: int, end: int) -> int:
    """The end of the last whole word between two places, or the second if there is none."""
    space = _LAST_SPACE.search(text, start + 1, end)
    return space.start() if space else end


def sentences(text: str) -> Iterator[Span]:
    start = 0
    while end := sentence_end(text, start, True):
        yield start, end
        start = end


def content_spans(sentence: str) -> Iterator[Span]:
    """Each content word. Capitalised words in a row are one name, which may also be read without its first word."""
    for number, match in enumerate(_WORD.finditer(sentence)):
        (start, end), rest = match.span(), match[0].partition(" ")[2]
        if rest and number == 0 and is_content_word(rest):  # as in `Try Nike`, and unlike `Under Armour`
            yield end - len(rest), end
        if is_content_word(match[0]) and not _CLIPPED.match(sentence, start):
            yield start, end
