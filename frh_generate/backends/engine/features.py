"""Feature vectors from an engine that shows no hidden states.

A logit is `g(y)·f` plus a constant, for the token vector `g(y)` and the feature vector `f`. So the logits of enough
tokens give `f` by least squares, and those of a few tokens whose vectors add up to a frame give `f` along that frame.
"""

import math
import random
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from ...head.head import Head
from ...head.tokens import Tokens
from .client import Engine, together

_OVER = 2  # tokens for each dimension of a whole feature vector
_SPREAD = 159  # random tokens, whose logits' standard deviation is the feature vector's length
_ROUNDS, _EACH = 4, 24  # of tokens that are picked for lying near what is still missing of a frame: 255 in all
_RIDGE = 1e-3
_REMEMBERED = 128  # answers of the engine


class _Mix(NamedTuple):
    tokens: list[int]  # the random ones first
    weights: Tensor  # with which their vectors add up to a frame. They sum to 0, so the constant drops out.


def plain_tokens(tokens: Tokens) -> list[int]:
    """Those that are whole, learned text."""
    return [
        token
        for token in tokens.ids.values()
        if "\ufffd" not in (text := tokens.text(token)) and text.isprintable() and text
    ]


class Features:
    def __init__(self, engine: Engine, head: Head) -> None:
        self._engine, self._head, self._mixes = engine, head, WeakTensorKeyDictionary()
        self._plain, width = plain_tokens(head.vocabulary.tokens), len(head.whitening.mean)
        self._sample = random.Random(0).sample(self._plain, min(_OVER * width + _SPREAD, len(self._plain)))
        self._vectors = _centred(head.token_vectors(self._sample))
        self._factor = _factor(self._vectors)
        self.chosen = lru_cache(_REMEMBERED)(engine.logits)  # each judgement asks about the same clear cases

    def whole(self, prompt: Sequence[int]) -> Tensor:
        """[d], after a prompt."""
        return self._solved(self._logits(prompt, self._sample))

    def misfit(self, prompt: Sequence[int]) -> float:
        """How far no feature vector gives the engine's logits: near 0 if it has our head.

        A soft cap bends them all alike, so the measure is that of the cubic in them which fits best.
        """
        logits = self._logits(prompt, self._sample)
        powers, _ = torch.linalg.qr(_centred(torch.stack([(logits / logits.std()) ** n for n in (1, 2, 3)], 1)))
        rests = torch.stack([own - self._vectors @ self._solved(own) for own in powers.T])
        return float(torch.linalg.svdvals(rests.nan_to_num(1))[-1])

    def along(self, prompt: Sequence[int], frame: Tensor) -> float:
        """The unit feature vector's dot product with a frame [d], in standard deviations."""
        tokens, weights = self.mix(frame)
        logits = self._logits(prompt, tokens)
        return float(weights @ logits / logits[:_SPREAD].std()) * math.sqrt(len(frame))

    def mix(self, frame: Tensor) -> _Mix:
        if frame not in self._mixes:
            tokens, rest, plain = self._sample[:_SPREAD], frame, torch.tensor(self._plain)
            for _ in range(_ROUNDS):
                near = self._head.cosines(rest / rest.norm()).abs().index_fill(0, torch.tensor(tokens), 0)[plain]
                tokens = list(dict.fromkeys([*tokens, *plain[near.topk(min(_EACH, len(plain))).indices].tolist()]))
                vectors = _centred(self._head.token_vectors(tokens))
                weights = torch.cholesky_solve((vectors @ frame)[:, None], _factor(vectors.T))[:, 0]
                rest = frame - weights @ vectors
            self._mixes[frame] = _Mix(tokens, weights)
        return self._mixes[frame]

    def _logits(self, prompt: Sequence[int], tokens: list[int]) -> Tensor:
        """Less their mean. Each request has a constant of its own, which their shared first token shows."""
        (first, *rest), size = tokens, self._engine.most_chosen - 1
        parts = [[first, *rest[start : start + size]] for start in range(0, len(rest), size)]
        found = together(lambda part: self._engine.logits(prompt, part), parts)
        return _centred(torch.tensor([0.0, *(logit - own[0] for own in found for logit in own[1:])]))

    def _solved(self, logits: Tensor) -> Tensor:
        return torch.cholesky_solve((logits @ self._vectors)[:, None], self._factor)[:, 0]


def _centred(rows: Tensor) -> Tensor:
    return rows - rows.mean(0)


def _factor(rows: Tensor) -> Tensor:
    """For ridge regression on these rows."""
    gram = rows.T @ rows
    gram.diagonal().add_(_RIDGE * gram.diagonal().mean())
    return torch.linalg.cholesky(gram)
