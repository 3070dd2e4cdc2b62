"""Recognising a concept's words, whole or begun, at the end of each row's text."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...models.vocabulary import Spelling

_ANY, _NOTHING = -1, -2  # in a pattern: matches every token; matches none
_START = -3  # in a text: the place before its first token


class Phrase(NamedTuple):
    term: int
    tokens: Spelling
    bare: bool  # it has no leading space, so straight after a letter it would be part of another word
    weight: float  # for the rule to use


class Phrases:
    """Every (prefix, next token) pair of each row's phrases, as [B, M] tables."""

    def __init__(self, rows: Sequence[Sequence[Phrase]], ends_in_letter: Tensor, index: Tensor) -> None:
        """`rows` holds each distinct list of phrases once, and `index` [B] gives the list of each row."""
        self.span = max((len(phrase.tokens) for row in rows for phrase in row), default=1)
        tables = [[self._entry(p, depth) for p in row for depth in range(len(p.tokens))] for row in rows]
        filler = [0, 0, 0, 0, 0, 0.0, *[_NOTHING] * self.span]
        size = max(1, *map(len, tables))
        table = torch.tensor([t + [filler] * (size - len(t)) for t in tables], dtype=torch.float64)
        self.weight = table[..., 5].float().to(index.device)[index]
        whole = table.long().to(index.device)[index]
        self.term, self.depth, self.token, self.remaining = whole[..., :4].unbind(-1)
        self._bare, self._prefix = whole[..., 4].bool(), whole[..., 6:]
        self._ends_in_letter = ends_in_letter.to(index.device)

    def _entry(self, phrase: Phrase, depth: int) -> list[float]:
        prefix = [_ANY] * (self.span - depth) + list(phrase.tokens[:depth])
        remaining = len(phrase.tokens) - depth - 1
        return [phrase.term, depth, phrase.tokens[depth], remaining, phrase.bare, phrase.weight, *prefix]

    def windows(self, generated: Tensor, count: int) -> Tensor:
        """[B, count, span]: the tokens before each of the last `count` places, the next token's place being last."""
        return F.pad(generated, (self.span + count, 0), value=_START).unfold(1, self.span, 1)[:, -count:]

    def open_after(self, windows: Tensor) -> Tensor:
        """[B, n, M] bool: each window [B, n, span] ends in the entry's prefix, begun at the start of a word."""
        prefix = self._prefix[:, None]
        matches = ((prefix == windows[:, :, None]) | (prefix == _ANY)).all(-1)
        in_word = self._ends_in_letter[windows.clamp(0, len(self._ends_in_letter) - 1)] & (windows >= 0)
        before = in_word.gather(2, (self.span - 1 - self.depth)[:, None].expand(-1, windows.shape[1], -1))
        return matches & ~(before & self._bare[:, None])
