"""Which model a concept belongs to."""

from dataclasses import dataclass

import torch
from torch import Tensor

_SAMPLED_ROWS = 16


@dataclass(frozen=True, eq=False)
class Signature:
    """Equal for one checkpoint in any floating-point type, and different for any other."""

    model: str  # for messages only
    vocabulary: str  # a hash
    ids: Tensor  # [n] sampled tokens
    rows: Tensor  # [n, d] their rows of the head, float32

    @classmethod
    def of(cls, model: str, vocabulary: str, weight: Tensor) -> "Signature":
        # The vocabulary's end is left out: that is where users add tokens.
        ids = torch.arange(_SAMPLED_ROWS) * len(weight) // (_SAMPLED_ROWS + 1)
        return cls(model, vocabulary, ids, weight[ids].float().cpu())

    def fits(self, weight: Tensor) -> bool:
        """Whether `weight` is this head, to within bfloat16's rounding."""
        if weight.shape[1] != self.rows.shape[1] or len(weight) <= int(self.ids.max()):
            return False
        return torch.allclose(weight[self.ids].float().cpu(), self.rows, rtol=2**-7, atol=1e-6)
