"""Recognising a concept's words, whole or begun, in each row's text."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .lexis import Phrase

_ANY, _NOTHING = -1, -2  # in a prefix: matches every token; matches none
_START = -3  # in a text: the place before its first token


class Phrases:
    """One entry for each token of each phrase, as [B, M] tables: `token` comes after a prefix of `depth` tokens."""

    def __init__(self, lists: Sequence[Sequence[tuple[int, Phrase]]], index: Tensor, ends_in_letter: Tensor) -> None:
        """Each list holds a concept's phrases with the number of their term. `index` [B] gives each row's list."""
        self.span = max(len(phrase.tokens) for phrases in lists for _, phrase in phrases)
        tables = [[self._entry(t, p, depth) for t, p in phrases for depth in range(len(p.tokens))] for phrases in lists]
        size, filler = max(map(len, tables)), [0] * 6 + [_NOTHING] * self.span
        table = torch.tensor([t + [filler] * (size - len(t)) for t in tables], dtype=torch.float32).to(index.device)
        self.share = table[index, :, 0]
        self.term, self.depth, self.token = table[index, :, 1:4].long().unbind(-1)
        self.is_last, self._bare = table[index, :, 4:6].bool().unbind(-1)
        self._prefix = table[index, :, 6:].int()
        self._ends_in_letter = ends_in_letter.to(index.device)

    def _entry(self, term: int, phrase: Phrase, depth: int) -> list[float]:
        prefix = [_ANY] * (self.span - depth) + list(phrase.tokens[:depth])
        return [phrase.share, term, depth, phrase.tokens[depth], depth == len(phrase.tokens) - 1, phrase.bare, *prefix]

    def windows(self, generated: Tensor, count: int) -> Tensor:
        """[B, count, span]: the tokens before each of the last `count` places, the next token's place being last."""
        return F.pad(generated, (self.span, 0), value=_START).unfold(1, self.span, 1)[:, -count:]

    def open_after(self, windows: Tensor) -> Tensor:
        """[B, n, M] bool: each window [B, n, span] ends in the entry's prefix, begun at the start of a word."""
        prefix = self._prefix[:, None]
        matches = ((prefix == windows[:, :, None].int()) | (prefix == _ANY)).all(-1)
        in_word = self._ends_in_letter[windows.clamp(min=0)] & (windows >= 0)
        before = in_word.gather(2, (self.span - 1 - self.depth)[:, None].expand(-1, windows.shape[1], -1))
        return matches & ~(before & self._bare[:, None])
