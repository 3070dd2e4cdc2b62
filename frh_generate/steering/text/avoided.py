"""The tokens by which an avoided word could get into a text."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import cached_property, lru_cache

import torch
from torch import Tensor

from ...head.tokens import Tokens
from .folding import LOWER, fold
from .index import index_of
from .matcher import Matcher, Spot

_REMEMBERED = 8192  # answers of each kind
_ALIKE = 0.75  # difflib's ratio from which a token reads as a misspelling: `stated` has 0.83 with `states`


class Avoided:
    """A token is a suspect if it might finish one of the words. All others are certain not to."""

    def __init__(self, words: Iterable[str], tokens: Tokens) -> None:
        words = list(words)
        self.matcher, self._index = Matcher(map(fold, words), tokens), index_of(tokens)
        self.always = torch.zeros(len(tokens.data), dtype=torch.bool)  # the suspects after any text
        self.always[[token for word in self.matcher.words for token in self._index.holding(word)]] = True
        characters = {case.encode() for letter in set("".join(words)) for case in (letter, *letter.swapcase())}
        self.first_bytes = {data[:end] for data in characters for end in range(1, len(data))}
        self._finishing = lru_cache(_REMEMBERED)(self._find_finishing)
        self._completing = lru_cache(_REMEMBERED)(self._find_completing)
        self.look_alikes = lru_cache(_REMEMBERED)(self._find_look_alikes)

    def suspects(self, spot: Spot) -> list[int]:
        """The further suspects after this text."""
        if spot.pending:
            return self._completing(spot)
        return [token for start, _ in spot.begun for token in self._finishing(start)]

    def closers(self, spot: Spot) -> Tensor:
        """[size] bool: after a whole word, each token that doesn't make another word of it."""
        return ~self._index.continues.get(spot.kind, self._index.continues[LOWER])

    def is_at_risk(self, spot: Spot) -> bool:
        """Whether the text ends in one of the words, or in the start of one."""
        if spot.pending:
            return spot.pending in self.first_bytes
        return bool(spot.whole) or any(not lead for _, lead in spot.begun)

    @cached_property
    def all_suspects(self) -> tuple[list[str], Tensor]:
        """Starts of words, and with each a token that is a suspect after it."""
        pairs = {
            (word[:end], token)
            for word in self.matcher.words
            for end in range(1, len(word))
            for token in self._ending(word[:end], word[end:])
        }
        return [start for start, _ in pairs], torch.tensor([token for _, token in pairs], dtype=torch.long)

    def _find_finishing(self, start: str) -> list[int]:
        rests = [word[len(start) :] for word in self.matcher.starting_with(start) if word != start]
        return [token for rest in rests for token in self._ending(start, rest)]

    def _ending(self, start: str, rest: str) -> list[int]:
        tokens = self._index.beginning(rest)
        return tokens + self._index.beginning(f" {rest}") if start[-1] == " " else tokens

    def _find_completing(self, spot: Spot) -> list[int]:
        return [token for token in self._index.tails if self.matcher.feed(spot, token).ended]

    def _find_look_alikes(self, phrase: str) -> list[int]:
        """The tokens that a model turns to when it can't write a word: its first letters, and near misses."""
        found = []
        for word in phrase.split():
            similar = SequenceMatcher(b=word)
            for token, text in self._index.by_initial.get(word[0], ()):
                if len(text) <= len(word) + 1:
                    similar.set_seq1(text)
                    if word.startswith(text) or (similar.quick_ratio() >= _ALIKE and similar.ratio() >= _ALIKE):
                        found.append(token)
        return found
