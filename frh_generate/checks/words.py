"""Finding whole words and phrases, however they are inflected, cased, accented, spaced, escaped or marked up."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

import regex

from ..lexicon.forms import forms_of, wordings
from ..lexicon.words import APOSTROPHES
from .base import Finding, Passage, Scan
from .entries import ListEntry, mark_at, mark_of, widened
from .escapes import OPENERS, escape_at, follows_escape
from .folding import SIGN, SPACE, UNSEEN, are_joined, fold_character, kind_before, symbols_of

Inflect = Callable[[str], Iterable[str]]

_TAIL, _TAILS = 16, 4096  # a growing text ends in the same few characters again and again, which are remembered
_AND = ("and", "&")
_LETTERS = re.compile("[A-Za-z]{1,200}")  # which are read at once, for speed
_STEPS = re.compile(r"(?s)(?<=\s)[A-Za-z]+|.")  # no word starts inside letters that follow a space
_NOT = regex.compile(rf"(?i)(?<=n)[{APOSTROPHES}]t(?!\p{{L}})")  # `don't` has no `Don` in it, as `Don's` has
_MAY_BE_NOT = regex.compile(rf"(?i)(?<=n)[{APOSTROPHES}]t?\Z")
_INSIDE_WORD = regex.compile(rf"(?i)(?<=\p{{L}}[{APOSTROPHES}])(?:[dmst]|ll|[rv]e)\b|(?<=\bo[{APOSTROPHES}])")


class _Node:
    """The entries that begin with the same words. The forms of their next words are worked out when first needed."""

    def __init__(self, inflect: Inflect, is_root: bool = False) -> None:
        self._inflect, self._is_root = inflect, is_root
        self.entries: list[ListEntry] = []  # those that end here
        self.children: dict[str, _Node] = {}

    def add(self, entry: ListEntry) -> None:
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
            for form in _AND if word.lower() in _AND and not self._is_root else self._inflect(word):
                found.setdefault(form, []).append(child)
        return found

    @cached_property
    def openers(self) -> dict[str, list["_Node"]]:
        """The same, of the forms that more words can follow."""
        return {form: nodes for form, nodes in self.by_form.items() if any(node.children for node in nodes)}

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

    def at(self, place: int, gap: str) -> "_Way":
        return _Way(place, self.node, self.begun, gap, self.pieces, self.words, self.gaps)

    def reading(self, written: str, end: int) -> "_Way | None":
        """With more of its word, if some entry has that."""
        begun = self.begun + symbols_of(written)
        if not self.node.begins_form(begun):
            return None
        if not self.begun:
            return _Way(end, self.node, begun, "", (written,), self.words, (*self.gaps, self.gap) if self.words else ())
        pieces = (*self.pieces, self.gap, written) if self.gap else (*self.pieces[:-1], self.pieces[-1] + written)
        return _Way(end, self.node, begun, "", pieces, self.words, self.gaps)

    def after_word(self) -> list["_Way"]:
        """One for each word of an entry that it has read whole."""
        nodes = self.node.by_form.get(self.begun, ())
        return [_Way(self.place, node, words=(*self.words, self.pieces), gaps=self.gaps) for node in nodes]

    def joined_in(self, letters: str) -> list["_Way"]:
        """Those that end a word inside these letters, as `Red` ends in `RedBull`."""
        symbols, found = self.begun + letters.lower(), []
        for length in range(len(self.begun) + 1, len(symbols)):
            nodes = self.node.openers.get(symbols[:length])
            if nodes and any(node.begins_form(symbols[length]) for node in nodes):
                count = length - len(self.begun)
                way = self.reading(letters[:count], self.place + count)
                found += way.after_word() if way else []
        return found

    def is_entry(self) -> bool:
        return any(entry.is_written_as(self.words, self.gaps) for entry in self.node.entries)


class Words:
    """A scan's cost depends on the text, and hardly on the number of entries."""

    def __init__(self, entries: Iterable[str], inflect: Inflect | None = forms_of, spans_lines: bool = True) -> None:
        """`inflect` gives the forms of one word. With `spans_lines`, a phrase may run on past a tab or a line break."""
        self._spans_lines = spans_lines
        symbols = cache(lambda word: set(map(symbols_of, inflect(word) if inflect else [word])))
        self._root = _Node(symbols, is_root=True)
        self._follow_tail = lru_cache(_TAILS)(lambda tail, is_final: self._follow(Passage(tail, 0, is_final), 0))
        for entry in (ListEntry.of(text) for given in entries for text in wordings(given)):
            if entry.words:
                self._root.add(entry)
        for node in (self._root, *self._root.children.values()):  # which any text reaches, so no token should wait
            if node.children:
                node.begins_form("")

    @property
    def is_empty(self) -> bool:
        return not self._root.children

    def first_words(self) -> Iterator[tuple[str, bool]]:
        """Each form that begins an entry, and whether more words can follow it."""
        return ((form, form in self._root.openers) for form in self._root.by_form)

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
        for step in _STEPS.finditer(text, start):
            kind = fold_character(text[first := step.start()])[1]
            if kind not in (SPACE, UNSEEN) and (not are_joined(before, kind) or follows_escape(text, first)):
                end, is_open = self._entry_at(passage, first)
                if end and not _INSIDE_WORD.match(text, first):
                    return Scan(Finding(first, end, "word"), min(settled, first))
                settled = min(settled, first) if is_open else settled
            before = kind or before
        return Scan(None, settled)

    def find_all(self, text: str) -> Iterator[Finding]:
        start = 0
        while found := self.scan(Passage(text), start).found:
            yield found
            start = found.end

    def _entry_at(self, passage: Passage, first: int) -> tuple[int, bool]:
        """The end of an entry that starts at `first`, or 0, and whether more text could still make one."""
        if first < passage.begin or len(passage.text) - first > _TAIL:
            return self._follow(passage, first)
        length, is_open = self._follow_tail(passage.text[first:], passage.is_final)
        return length and first + length, is_open

    def _follow(self, passage: Passage, first: int) -> tuple[int, bool]:
        text, is_open = passage.text, False
        ways, seen = [_Way(first, self._root)], set()
        for way in ways:
            if (key := way[:4]) in seen:
                continue
            seen.add(key)
            for written, mark, end in _readings(text, way.place):
                if mark and (way.begun or way.words) and (self._spans_lines or mark[0] not in "\n\t"):
                    gap = widened(way.gap, mark, way.pieces[-1] if way.begun else None)
                    ways += [] if gap is None else [way.at(end, gap)]
                if not written:
                    is_open |= not (mark or passage.is_final)
                    continue
                kind = fold_character(written[-1])[1]
                if kind == UNSEEN:
                    ways.append(way.at(end, way.gap))
                if kind in (UNSEEN, SPACE):
                    continue
                if len(written) > 1:
                    ways += way.joined_in(written)
                if not (longer := way.reading(written, end)):
                    continue
                ways.append(longer)
                for after in longer.after_word():
                    ways += [after] if after.node.children else []
                    ends = end > passage.begin and bool(after.node.entries) and _ends_word(passage, end, kind)
                    if ends is not False and after.is_entry():
                        if ends:
                            return end, False
                        is_open = True
        return 0, is_open


def _readings(text: str, place: int) -> list[tuple[str, str | None, int]]:
    """What may stand here: some letters or a character, a gap's mark or both, and its end.

    With neither, the text ends too soon to tell.
    """
    if place == len(text):
        return [("", None, place)]
    if letters := _LETTERS.match(text, place):
        return [(letters[0], None, letters.end())]
    character = text[place]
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
