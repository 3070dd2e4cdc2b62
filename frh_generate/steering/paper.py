"""Top-k concept-guided decoding, as the paper writes it and as its authors' code computes it."""

from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor

from ..concepts.concept import Concept
from ..geometry.frames import row_count, unit_rows
from .writer import Adjusted, Hinted, Setting, Writer, is_allowed


class _TopK(Writer):
    """Of the k likeliest tokens, only the one with the best frame score remains. A sequence's state is its concept."""

    is_guarded = False

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._directions: dict[Concept | None, Tensor] = {}

    @abstractmethod
    def direction(self, frame: Tensor) -> Tensor:
        """[d]: all that a frame's rows contribute to a candidate's score."""

    @abstractmethod
    def read(self, states: Tensor) -> Tensor:
        """The vectors that meet that direction."""

    def adjust(self, states: list[Any], scores: Tensor, hinted: Hinted | None) -> Adjusted:
        return Adjusted(
            scores
            if self.setting.k > 1 or not any(states)
            else self._only(states, scores, scores.argmax(1, keepdim=True))
        )

    def reranks(self, state: Any) -> bool:
        return self.setting.k > 1

    def rerank(self, states: list[Any], scores: Tensor, candidates: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        directions = torch.stack(list(map(self._direction_of, states)))
        frame_scores, values = (self.read(hidden) * directions[:, None]).sum(-1), scores.gather(1, candidates)
        best = frame_scores.where(is_allowed(values, values[:, :1]), -torch.inf).argmax(1, keepdim=True)
        return self._only(states, scores, candidates.gather(1, best)), frame_scores

    def _only(self, states: list[Any], scores: Tensor, tokens: Tensor) -> Tensor:
        chosen = torch.full_like(scores, -torch.inf).scatter_(1, tokens, scores.gather(1, tokens))
        return scores.where(self.setting.tensor([[state is None] for state in states]), chosen)

    def _direction_of(self, concept: Concept | None) -> Tensor:
        if concept not in self._directions:
            found = self.direction(concept.frame) if concept else torch.zeros(len(self.setting.head.whitening.mean))
            self._directions[concept] = found.to(self.setting.device)
        return self._directions[concept]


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
