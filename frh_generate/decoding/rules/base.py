"""What a rule is, and the part that the paper's two rules share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...concepts.concept import Concept

Look = Callable[[Tensor], Tensor]  # candidates [B, k] to the float32 states [B, k, d] that the head would read

_BANNED = 1e4  # nats below the best token: some processors ban with a large number, not with -inf


def is_allowed(scores: Tensor, best: Tensor) -> Tensor:
    return scores > best - _BANNED


class Decision(NamedTuple):
    scores: Tensor  # [B, V] after guidance
    candidates: Tensor  # [B, k]
    frame_scores: Tensor  # [B, k]


class Rule(ABC):
    """Adjusts one step's scores. It keeps nothing between steps, and never waits for the device."""

    def __init__(self, concepts: Sequence[Concept | None], k: int, strength: float, scores: Tensor) -> None:
        """`concepts` has one entry for each row of `scores`, which gives only a shape and a device."""
        self.k, self.strength = k, strength
        self.width, self.device = scores.shape[1], scores.device
        self.whitening = next(c for c in concepts if c is not None)._space._whitening
        self.prepare(concepts)

    @abstractmethod
    def prepare(self, concepts: Sequence[Concept | None]) -> None:
        """Build the tensors that every step reads."""

    @abstractmethod
    def __call__(self, scores: Tensor, generated: Tensor, look: Look) -> Decision:
        """`scores` [B, V] are logits or log-probabilities after penalties; `generated` [B, t] follows the prompt."""

    def unit_features(self, states: Tensor) -> Tensor:
        return torch.nn.functional.normalize(self.whitening.features(states), dim=-1).to(self.device)


class TopKRule(Rule):
    """Of the k likeliest tokens, only the one with the best frame score remains."""

    @abstractmethod
    def direction(self, frame: Tensor) -> Tensor:
        """[d]: all that a frame's rows contribute to a candidate's score."""

    @abstractmethod
    def read(self, states: Tensor) -> Tensor:
        """The vectors that meet that direction."""

    def prepare(self, concepts: Sequence[Concept | None]) -> None:
        none = torch.zeros(len(self.whitening.mean))
        self.directions = torch.stack([none if c is None else self.direction(c.frame) for c in concepts])
        self.directions = self.directions.to(self.device)
        self.unguided = torch.tensor([[c is None or not self.strength] for c in concepts], device=self.device)

    def __call__(self, scores: Tensor, generated: Tensor, look: Look) -> Decision:
        values, candidates = scores.topk(self.k)
        frame_scores = (self.read(look(candidates)) * self.directions[:, None]).sum(-1)
        best = frame_scores.where(is_allowed(values, values[:, :1]), -torch.inf).argmax(1, keepdim=True)
        chosen = torch.full_like(scores, -torch.inf).scatter_(1, candidates.gather(1, best), values.gather(1, best))
        return Decision(scores.where(self.unguided, chosen), candidates, frame_scores)
