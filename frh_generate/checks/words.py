"""Finding whole words and phrases, however they are inflected, cased, accented, spaced, escaped or marked up."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import regex

from ..lexicon.forms import forms_of
from ..lexicon.words import APOSTROPHES
from .base import Finding, Passage, Scan
from .entries import Entry, mark_at, mark_of, widened
from .escapes import OPENERS, escape_at, follows_escape
from .folding import DIGIT, LETTER, SIGN, SPACE, UNSEEN, are_joined, fold_character, kind_before, symbols_of

Inflect = Callable[[str], Iterable[str]]

_AND = ("and", "&")
_NOT = regex.compile(rf"(?i)(?<=n)[{APOSTROPHES}]t(?!\p{{L}})")  # `don't` has no `Don` in it, as `Don's` has
_MAY_BE_NOT = regex.compile(rf"(?i)(?<=n)[{APOSTROPHES}]t?\Z")
_INSIDE_WORD = regex.compile(rf"(?i)(?<=\p{{L}}[{APOSTROPHES}])(?:[dmst]|ll|[rv]e)\b|(?<=\bo[{APOSTROPHES}])")


class _Node:
    """The entries that begin with the same words. The forms of their next words are worked out when first needed."""

    def __init__(self, inflect: Inflect | None, is_root: bool = False) -> None:
        self._inflect, self._is_root = inflect, is_root
        self.entries: list[Entry] = []  # those that end here
        self.children: dict[str, _Node] = {}

    def add(self, entry: Entry) -> None:
        node = self
        for word in entry.words:
            if word not in node.children:
                node.children[word] = _Node(self._inflect)
            node = node.children[word]
        node.entries.append(entry)

    @cached_property
    def by_form(self) -> dict[str, list["_Node"]]:
        found: dict[str, list[_Node]] = {}
        for word, child in self.children.items():
            forms = self._inflect(word) if self._inflect else [word]
            if word.lower() in _AND and not self._is_root:
                forms = _AND
            for form in set(map(symbols_of, forms)):
                found.setdefault(form, []).append(child)
        return found

    def begins_form(self, start: str) -> bool:
        place = bisect_left(self._sorted, start)
        return place < len(self._sorted) and self._sorted[place].startswith(start)

    @cached_property
    def _sorted(self) -> list[str]:
        return sorted(self.by_form)


class _Way(NamedTuple):
    """One reading of the text up to `place`, as the start of some entries."""

    place: int
    node: _Node
    begun: str = ""  # the symbols of the word that is being read
    gap: str = ""  # since the last symbol
    pieces: tuple[str, ...] = ()  # of that word as it is written, with the gaps between them
    words: tuple[tuple[str, ...], ...] = ()  # the same of the words before it
    gaps: tuple[str, ...] = ()  # before each word but the first

    def reading(self, character: str, symbols: str, end: int) -> "_Way":
        if not self.begun:
            gaps = (*self.gaps, self.gap) if self.words else ()
            return _Way(end, self.node, symbols, "", (character,), self.words, gaps)
        *earlier, last = self.pieces
        pieces = (*self.pieces, self.gap, character) if self.gap else (*earlier, last + character)
        return _Way(end, self.node, self.begun + symbols, "", pieces, self.words, self.gaps)


class Words:
    """A scan's cost depends on the text, and hardly on the number of entries."""

    def __init__(self, entries: Iterable[str], inflect: Inflect | None = forms_of, spans_lines: bool = True) -> None:
        """`inflect` gives the forms of one word. With `spans_lines`, a phrase may run on past a single line break."""
        self._root, self._spans_lines = _Node(inflect, is_root=True), spans_lines
        for entry in map(Entry.of, entries):
            if entry.words:
                self._root.add(entry)

    @property
    def is_empty(self) -> bool:
        return not self._root.children

    def first_words(self) -> Iterator[tuple[str, bool]]:
        """Each form that begins an entry, and whether more words can follow it."""
        return ((form, any(node.children for node in nodes)) for form, nodes in self._root.by_form.items())

    def last_words(self) -> Iterator[tuple[str, bool]]:
        """Each form that ends an entry, and whether other words can come before it."""
        nodes = [self._root]
        for node in nodes:
            nodes += (child for child in node.children.values() if child.children)
            for form, children in node.by_form.items():
                if any(child.entries for child in children):
                    yield form, node is not self._root

    def scan(self, passage: Passage, start: int) -> Scan:
        text, settled = passage.text, len(passage.text)
        before = kind_before(text, start)
        for first in range(start, len(text)):
            kind = fold_character(text[first])[1]
            if kind not in (SPACE, UNSEEN) and (not are_joined(before, kind) or follows_escape(text, first)):
                end, is_open = self._follow(passage, first)
                if end:
                    return Scan(Finding(first, end, "word"), min(settled, first))
                settled = min(settled, first) if is_open else settled
            before = kind or before
        return Scan(None, settled)

    def find_all(self, text: str) -> Iterator[Finding]:
        start = 0
        while found := self.scan(Passage(text), start).found:
            yield found
            start = found.end

    def _follow(self, passage: Passage, first: int) -> tuple[int, bool]:
        """The end of an entry that starts at `first`, or 0, and whether more text could still make one."""
        text, is_open = passage.text, False
        ways, seen = deque([_Way(first, self._root)]), set()
        while ways:
            if (way := ways.popleft())[:4] in seen:
                continue
            seen.add(way[:4])
            for character, mark, end in _readings(text, way.place):
                if not (character or mark):
                    is_open |= not passage.is_final
                if mark and (way.begun or way.words) and (self._spans_lines or "\n" not in mark):
                    gap = widened(way.gap, mark, way.pieces[-1] if way.begun else None)
                    ways += [] if gap is None else [way._replace(place=end, gap=gap)]
                if not character:
                    continue
                symbols, kind = fold_character(character)
                if kind == UNSEEN:
                    ways.append(way._replace(place=end))
                elif kind != SPACE and way.node.begins_form(way.begun + symbols):
                    ways.append(longer := way.reading(character, symbols, end))
                    words = (*longer.words, longer.pieces)
                    for node in way.node.by_form.get(longer.begun, ()):
                        ways += [_Way(end, node, words=words, gaps=longer.gaps)] if node.children else []
                        ends = end > passage.begin and bool(node.entries) and _ends_word(passage, end, kind)
                        if ends is False or not any(entry.is_written_as(words, longer.gaps) for entry in node.entries):
                            continue
                        if ends and not _INSIDE_WORD.match(text, first):
                            return end, False
                        is_open |= ends is None
        return 0, is_open


def _readings(text: str, place: int) -> list[tuple[str, str | None, int]]:
    """What may stand here: a character, a gap's mark or both, and its end. With neither, the text ends too soon."""
    if place == len(text):
        return [("", None, place)]
    character = text[place]
    if fold_character(character)[1] in (LETTER, DIGIT):
        return [(character, None, place + 1)]
    readings = [(character, mark_of(character), place + 1)]
    if character in OPENERS and (escape := escape_at(text, place)):
        readings.append((escape[0], mark_of(escape[0]), escape[1]))
    elif markup := mark_at(text, place):
        readings.append(("", *markup))
    return readings


def _ends_word(passage: Passage, end: int, kind: str) -> bool | None:
    """Whether a word ends here, after a character of this kind. None if that depends on what is still to come."""
    text = passage.text
    if kind == SIGN:
        return True
    after = next(filter(None, (fold_character(text[place])[1] for place in range(end, len(text)))), None)
    if not passage.is_final and (after is None or _MAY_BE_NOT.match(text, end)):
        return None
    return not are_joined(kind, after or SPACE) and not _NOT.match(text, end)
