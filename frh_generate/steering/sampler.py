"""The one sampler: a request's penalties, temperature and truncation, on texts that may be ahead or have gone back."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

Processor = Callable[[Any, Any], Tensor]  # as in transformers: from ids [B, T] and scores [B, V]. It keeps no state.


class Position(NamedTuple):
    """Where a token is to be chosen."""

    row: int  # among the sampler's prompts
    tokens: list[int]  # those that were generated before it
    attempt: int | None = None  # the tokens that were refused before it, or None if the text has never gone back
    lane: Any = None  # the one whose scores these are, for a sampler that follows an engine's draws


class Noise(Protocol):
    def at(self, place: Position, like: Tensor) -> Tensor:
        """[V] Gumbel noise. It stays the same in one place, so that refusing a token there leaves a fair draw."""


class KeyedNoise(NamedTuple):
    """A row's noise depends on its own seed and text alone."""

    seeds: Sequence[Any]

    def at(self, place: Position, like: Tensor) -> Tensor:
        key = self.seeds[place.row], len(place.tokens), place.attempt or 0
        seed = int.from_bytes(hashlib.sha256(repr(key).encode()).digest()[:8], "big")
        generator = torch.Generator(like.device).manual_seed(seed)
        return gumbel(like.new_empty(like.shape[-1]).exponential_(generator=generator))


def gumbel(exponential: Tensor) -> Tensor:
    return exponential.clamp_(min=1e-30).log_().neg_()


@dataclass(frozen=True, eq=False)
class Sampler:
    prompts: Tensor  # [rows, T]: the ids that the processors see before the generated ones
    penalties: Sequence[Processor] = ()  # they come before guidance
    warpers: Sequence[Processor] = ()  # and these after it
    noise: Noise | None = None  # None is greedy

    def penalised(self, places: list[Position], logits: Tensor) -> Tensor:
        return self._processed(self.penalties, places, logits)

    def warped(self, places: list[Position], scores: Tensor) -> Tensor:
        return self._processed(self.warpers, places, scores)

    def choose(self, places: list[Position], scores: Tensor) -> Tensor:
        """[B]: the best tokens, or samples."""
        scores = self.warped(places, scores)
        if self.noise is not None:
            scores = scores + torch.stack([self.noise.at(place, scores) for place in places])
        return scores.argmax(1)

    def _processed(self, processors: Sequence[Processor], places: list[Position], scores: Tensor) -> Tensor:
        """A processor takes texts of one length."""
        if not processors:
            return scores
        by_length, processed = defaultdict(list), torch.empty_like(scores)
        for number, place in enumerate(places):
            by_length[len(place.tokens)].append([number, place.row, *place.tokens])
        for table in by_length.values():
            sent = torch.tensor(table).to(scores.device, non_blocking=scores.is_cuda)
            numbers, rows, generated = sent[:, 0], sent[:, 1], sent[:, 2:]
            ids, part = torch.cat([self.prompts[rows], generated], 1), scores[numbers]
            for processor in processors:
                part = processor(ids, part)
            processed[numbers] = part
        return processed
