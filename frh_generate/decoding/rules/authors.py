"""The rule that the paper's released code computes."""

import torch
from torch import Tensor

from ...geometry.frames import row_count
from .base import TopKRule


class AuthorsRule(TopKRule):
    """The candidate with the largest Σ_j s_j·h / sqrt(r (j+1)), on the raw hidden state h."""

    def direction(self, frame: Tensor) -> Tensor:
        return (row_count(frame) * torch.arange(1, len(frame) + 1)).float().rsqrt() @ frame

    def read(self, states: Tensor) -> Tensor:
        return states
