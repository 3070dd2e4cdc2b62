"""One automaton for any number of words. It reads tokens as text, so their boundaries don't matter."""

import codecs
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ...head.tokens import Tokens
from ...lexicon import wordnet
from .folding import SIGN, SPACE, UNSEEN, fold_character, is_edge

GLUED_FROM = 4  # letters. A shorter word ends too many others by chance, as `car` ends Spanish `buscar`.
FUNCTION_WORDS = frozenset({"a", "an", "and", "are", "in", "is", "my", "of", "or", "the", "to", "was", "your"})
LONGEST_WORD = 40  # characters of the word being written that are remembered


class Spot(NamedTuple):
    """All that the automaton knows of the text so far."""

    begun: tuple[tuple[str, str], ...] = ()  # each start of a word that the text ends in, and the letters glued before
    whole: tuple[str, ...] = ()  # the words that it ends in. One more letter would make them other words.
    kind: str = SIGN  # of its last character
    letters: str = ""  # since the last edge
    pending: bytes = b""  # of an unfinished character


class Seen(NamedTuple):
    spot: Spot
    ended: tuple[str, ...]  # the words whose last character was in the token
    closed: tuple[str, ...]  # the words that are now certain not to be the start of a longer one


class Matcher:
    """`words` are folded. A step's cost depends on how many words are begun, and not on how many there are."""

    def __init__(self, words: Iterable[str], tokens: Tokens) -> None:
        self.words, self._tokens = frozenset(words) - {""}, tokens
        self._sorted = sorted(self.words)
        self._longest = max(map(len, self.words), default=0)

    def starting_with(self, start: str) -> list[str]:
        return self._sorted[bisect_left(self._sorted, start) : bisect_left(self._sorted, start + "\U0010ffff")]

    def after(self, prompt: Sequence[int]) -> Spot:
        """The prompt may begin a word. One that it has finished is the user's own."""
        spot = Spot()
        for token in prompt[-(4 * self._longest + 8) :]:  # a character has at most four bytes
            spot = self.feed(spot, token).spot
        return spot._replace(whole=())

    def feed(self, spot: Spot, token: int, begin: bool = True) -> Seen:
        """Read one more token. Without `begin`, only the words that are already begun are followed."""
        if token in self._tokens.special:  # a reader may see it as a break, or not at all
            return Seen(spot._replace(whole=(), kind=SIGN, letters=""), (), spot.whole)
        begun, whole, last, letters, pending = spot
        data = pending + self._tokens.read(token)
        text, used = codecs.utf_8_decode(data, "replace", False)
        ended: tuple[str, ...] = ()
        closed: tuple[str, ...] = ()
        is_first = True
        for symbols, kind in map(fold_character, text):
            if kind == UNSEEN:
                continue
            if is_edge(last, kind):
                closed, letters = closed + whole, ""
            if begin and kind != SPACE and (is_first or not letters):
                begun += (("", letters),)
            whole = ()
            if begun:
                begun = self._extended(begun, symbols)
                whole = self.whole(begun)
                ended += whole
            if kind == SIGN:
                closed, whole = closed + whole, ()
            last, letters, is_first = kind, letters[-LONGEST_WORD:] + symbols, False
        if data[used:]:  # the character may never be finished, and is then shown as a sign
            closed, whole = closed + whole, ()
        if begin:
            begun += tuple(start for start in self._glued(letters) if start not in begun)
        return Seen(Spot(begun, whole, last, letters, data[used:]), ended, closed)

    def whole(self, begun: tuple[tuple[str, str], ...]) -> tuple[str, ...]:
        return tuple(word for word, lead in begun if word in self.words and _stands_out(word, lead))

    def _glued(self, letters: str) -> list[tuple[str, str]]:
        """A word can begin inside a token, as `café` does in ` isc`. One that a token has whole is by chance there."""
        starts = [(letters[end:], letters[:end]) for end in range(1, min(len(letters), 5))]
        return [(s, lead) for s, lead in starts if lead in FUNCTION_WORDS and s not in self.words and self._begins(s)]

    def _begins(self, start: str) -> bool:
        place = bisect_left(self._sorted, start)
        return place < len(self._sorted) and self._sorted[place].startswith(start)

    def _extended(self, begun: tuple[tuple[str, str], ...], symbols: str) -> tuple[tuple[str, str], ...]:
        kept = []
        for start, lead in begun:
            longer = start if symbols == " " == start[-1:] else start + symbols
            if self._begins(longer):
                kept.append((longer, lead))
        return tuple(kept)


@lru_cache(4096)
def _stands_out(word: str, lead: str) -> bool:
    """Whether a word is still itself after the letters `lead`: it is in `isparis`, and is not in `warehouse`."""
    return not lead or ((len(word) >= GLUED_FROM or lead in FUNCTION_WORDS) and not wordnet.senses(lead + word))
