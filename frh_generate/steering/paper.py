"""Top-k concept-guided decoding, as the paper writes it and as its authors' code computes it."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..concepts.concept import Concept
from ..geometry.frames import row_count, unit_rows
from .base import Decision, Look, Setting, Steering, is_allowed


class _TopK(Steering):
    """Of the k likeliest tokens, only the one with the best frame score remains. A sequence's state is its concept."""

    reads_text = False

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self._rows: list[Concept | None] = []

    @abstractmethod
    def direction(self, frame: Tensor) -> Tensor:
        """[d]: all that a frame's rows contribute to a candidate's score."""

    @abstractmethod
    def read(self, states: Tensor) -> Tensor:
        """The vectors that meet that direction."""

    def start(self, concept: Concept | None, prompt: Sequence[int]) -> Any:
        return concept

    def decide(self, states: list[Any], scores: Tensor, look: Look, is_last: bool) -> Decision:
        if states != self._rows:
            self._stack(states)
        values, candidates = scores.topk(self.setting.k)
        frame_scores = (self.read(look.states(candidates)) * self._directions[:, None]).sum(-1)
        best = frame_scores.where(is_allowed(values, values[:, :1]), -torch.inf).argmax(1, keepdim=True)
        chosen = torch.full_like(scores, -torch.inf).scatter_(1, candidates.gather(1, best), values.gather(1, best))
        return Decision(scores.where(self._unguided, chosen), candidates, frame_scores, states, is_read=True)

    def _stack(self, concepts: list[Concept | None]) -> None:
        setting, self._rows = self.setting, concepts
        none = torch.zeros(len(setting.head.whitening.mean))
        self._directions = torch.stack([self.direction(c.frame) if c else none for c in concepts]).to(setting.device)
        self._unguided = torch.tensor([[c is None or not setting.strength] for c in concepts]).to(setting.device)


class Paper(_TopK):
    """Eq. 22: the candidate whose feature frame has the largest correlation with the concept.

    Candidates share every feature vector but the last, so the score is the last row's share of the correlation.
    """

    def direction(self, frame: Tensor) -> Tensor:
        return unit_rows(frame)[-1] / row_count(frame)

    def read(self, states: Tensor) -> Tensor:
        return self.setting.unit_features(states)


class Authors(_TopK):
    """The candidate with the largest Σ_j s_j·h / sqrt(r (j+1)), on the raw hidden state h."""

    def direction(self, frame: Tensor) -> Tensor:
        return (row_count(frame) * torch.arange(1, len(frame) + 1)).float().rsqrt() @ frame

    def read(self, states: Tensor) -> Tensor:
        return states
