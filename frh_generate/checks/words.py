"""Finding whole words and phrases, however they are cased, accented, spaced or marked up."""

from bisect import bisect_left
from collections.abc import Iterable

import regex

from ..lexicon.forms import is_acronym, is_homograph
from ..lexicon.words import APOSTROPHES
from .base import CONTROL, Finding, Passage, Scan
from .folding import SIGN, SPACE, UNSEEN, are_joined, fold, fold_character, kind_before

# Markup that a reader doesn't see, as in `**Red** Bull` and `**D**og`.
_INVISIBLE = rf"[*~`]|{CONTROL.pattern}|</?[a-z]{{1,8}}>|</?[a-z]{{0,8}}$"
# What stands between the words of a phrase as a space would. After a space, a hyphen is a dash or a bullet.
_JOINING = r"(?<!\s)[-\u2010-\u2013\u2212\ufe63\uff0d]|[_\"“”«»\[\]]"
_MARK = regex.compile(f"({_INVISIBLE})|{_JOINING}")
_NOT = regex.compile(rf"(?i)(?<=n)[{APOSTROPHES}]t(?!\p{{L}})")  # `don't` has no `Don` in it, as `Don's` has
_MAY_BE_NOT = regex.compile(rf"(?i)(?<=n)[{APOSTROPHES}]t?$")
_INSIDE_WORD = regex.compile(rf"(?i)(?<=\p{{L}}[{APOSTROPHES}])(?:[dmst]|ll|[rv]e)\b|(?<=\bo[{APOSTROPHES}])")


class Words:
    """A scan's cost depends on the text, and hardly on the number of words."""

    def __init__(self, words: Iterable[str]) -> None:
        words = list(words)
        self.folded = frozenset(map(fold, words)) - {""}
        self._sorted = sorted(self.folded)
        acronyms = set(filter(is_homograph, words))
        self._cased = {fold(word): word for word in acronyms if word.lower() not in words}
        plurals = {f"{word}s" for word in words if is_acronym(word)}
        self._plurals = set(map(fold, plurals)) - set(map(fold, set(words) - plurals)) if plurals else set()

    def starting_with(self, start: str) -> list[str]:
        return self._sorted[bisect_left(self._sorted, start) : bisect_left(self._sorted, start + "\U0010ffff")]

    def scan(self, passage: Passage, start: int) -> Scan:
        text, settled = passage.text, len(passage.text)
        before = kind_before(text, start)
        for first in range(start, len(text)):
            kind = fold_character(text[first])[1]
            if kind not in (SPACE, UNSEEN) and not are_joined(before, kind):
                end, is_open = self._follow(passage, first)
                if end:
                    return Scan(Finding(first, end, "word"), min(settled, first))
                settled = min(settled, first) if is_open else settled
            before = kind or before
        return Scan(None, settled)

    def _follow(self, passage: Passage, first: int) -> tuple[int, bool]:
        """The end of a word that starts at `first`, or 0, and whether more text could still make one."""
        text, is_open = passage.text, False
        ways, seen = [(first, "")], set()  # each has a place in the text, and the start of a word that leads there
        while ways:
            if (way := ways.pop()) in seen:
                continue
            seen.add(way)
            place, start = way
            if place == len(text):
                is_open |= not passage.is_final
                continue
            symbols, kind = fold_character(text[place])
            if start and kind == SIGN and (mark := _MARK.match(text, place)):
                parts = [_extended(start, " "), *([start] if mark[1] else [])]
                ways += [(mark.end(), part) for part in parts if self._begins(part)]
            if self._begins(longer := _extended(start, symbols)):
                ways.append((place + 1, longer))
                if symbols and place >= passage.begin and self._is_word(longer, text, first, place + 1):
                    if ends := _ends_word(passage, place + 1):
                        return place + 1, False
                    is_open |= ends is None
        return 0, is_open

    def _begins(self, start: str) -> bool:
        place = bisect_left(self._sorted, start)
        return place < len(self._sorted) and self._sorted[place].startswith(start)

    def _is_word(self, folded: str, text: str, first: int, end: int) -> bool:
        if folded not in self.folded or _INSIDE_WORD.match(text, first):
            return False
        if folded in self._plurals and text[end - 1] == "S":  # `HTTPS` isn't `HTTPs`
            return False
        return folded not in self._cased or self._cased[folded] == text[first:end]


def _extended(start: str, symbols: str) -> str:
    return start if symbols == " " == start[-1:] else start + symbols


def _ends_word(passage: Passage, end: int) -> bool | None:
    """Whether a word ends before this character. None if that depends on what is still to come."""
    text, before = passage.text, kind_before(passage.text, end)
    if before == SIGN:
        return True
    after = next(filter(None, (fold_character(text[place])[1] for place in range(end, len(text)))), None)
    if not passage.is_final and (after is None or _MAY_BE_NOT.match(text, end)):
        return None
    return not are_joined(before, after or SPACE) and not _NOT.match(text, end)
