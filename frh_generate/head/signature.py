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
        return _close(weight[self.ids].float().cpu(), self.rows)

    def agrees(self, other: "Signature") -> bool:
        """Whether both are of one head. After tokens are added to it, the two share only some of their samples."""
        mine, theirs = (self.ids[:, None] == other.ids).nonzero().unbind(1)
        alike = self.vocabulary == other.vocabulary and self.rows.shape == other.rows.shape
        return alike and _close(self.rows[mine], other.rows[theirs])


def _close(rows: Tensor, others: Tensor) -> bool:
    return torch.allclose(rows, others, rtol=2**-7, atol=1e-6)
