"""Frames and their comparison. A frame is [r, d]: one row for each token, in order.

Equation numbers are those of Valois et al., "Frame Representation Hypothesis".
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from .precision import full_precision

# Singular values below this share of the largest are noise, which the polar factor would inflate to length 1.
SINGULAR_CUTOFF = 0.02
# A row of a polar factor has length 1 unless its direction was cut off. What is left below this length is zeroed.
_LEFTOVER = 0.1


def padded_sum(frames: Sequence[Tensor]) -> Tensor:
    """The float64 sum of frames that are aligned at row 0 and padded with zero rows."""
    total = frames[0].new_zeros(max(map(len, frames)), frames[0].shape[-1], dtype=torch.float64)
    for frame in frames:
        total[: len(frame)] += frame
    return total


def polar(matrix: Tensor) -> Tensor:
    """U Vᵀ over the singular values above the cutoff. Rows keep their positions; trailing zero rows go."""
    u, singular, vt = torch.linalg.svd(matrix, full_matrices=False)
    keep = singular > SINGULAR_CUTOFF * singular[0]
    frame = u[:, keep] @ vt[keep]
    used = frame.norm(dim=-1) > _LEFTOVER
    length = int(used.nonzero().max()) + 1 if used.any() else 0
    return (frame * used[:, None])[:length]


def unit_polar_mix(matrices: Tensor) -> Tensor:
    """[..., r, d] to [..., r, r]: the M for which M @ matrix is `unit_rows(polar(matrix))`, trailing zero rows kept."""
    values, vectors = torch.linalg.eigh(matrices @ matrices.mT)
    kept = (values > SINGULAR_CUTOFF**2 * values[..., -1:])[..., None, :]
    lengths = (vectors * kept).norm(dim=-1, keepdim=True)
    mix = (vectors * values.rsqrt()[..., None, :].where(kept, 0)) @ vectors.mT
    return (mix / lengths).where(lengths > _LEFTOVER, 0)


def concept_frame(words: Sequence[Tensor]) -> Tensor:
    """Eq. 19: the orthonormal frame that fits the word frames best."""
    return polar(padded_sum(words)).to(words[0].dtype)


def combined_frame(frames: Sequence[Tensor], weights: Sequence[float]) -> Tensor:
    """Eq. 20: the frame nearest to a weighted sum of concept frames. It has no rows if they cancel."""
    total = padded_sum([weight * frame.double() for weight, frame in zip(weights, frames, strict=True)])
    if total.norm() < 1e-5 * max(map(abs, weights)):
        total = torch.zeros_like(total)
    return polar(total).to(frames[0].dtype)


def unit_rows(frame: Tensor) -> Tensor:
    """Each row scaled to length 1. A zero row stays zero."""
    return F.normalize(frame, dim=-1)


def row_count(frame: Tensor) -> Tensor:
    """The `r` of a frame [..., r, d]: zero rows don't count."""
    return (frame != 0).any(-1).sum(-1)


def _inner(a: Tensor, b: Tensor) -> Tensor:
    shared = min(a.shape[-2], b.shape[-2])
    with full_precision(a.device):
        return torch.einsum("...rd,...rd->...", a[..., :shared, :], b[..., :shared, :])


def projection(a: Tensor, b: Tensor) -> Tensor:
    """Σ_j a_j·b_j / sqrt(r_a r_b) over the shared rows: Eq. 13 on frames as they are."""
    return _inner(a, b) / (row_count(a) * row_count(b)).clamp(min=1).to(a.dtype).sqrt()


def correlation(a: Tensor, b: Tensor) -> Tensor:
    """Eq. 12-13: the projection of frames with unit rows, in [-1, 1]."""
    return projection(unit_rows(a), unit_rows(b)).clamp(-1, 1)


def procrustes_distance(a: Tensor, b: Tensor) -> Tensor:
    """Eq. 11: sqrt(r_a + r_b - 2 Σ_j a_j·b_j), on unit rows."""
    return (row_count(a) + row_count(b) - 2 * _inner(unit_rows(a), unit_rows(b))).clamp(min=0).sqrt()


def feature_frames(features: Tensor, rows: int) -> Tensor:
    """Eq. 21: [..., T, d] to [..., T, rows, d], the last `rows` vectors at each token, zero before the start."""
    return F.pad(features, (0, 0, rows - 1, 0)).unfold(-2, rows, 1).transpose(-2, -1)


def relative_rank(frame: Tensor) -> Tensor:
    """A word frame's rank over its token count (the paper's Fig. 5): 1 where its tokens are independent."""
    return torch.linalg.matrix_rank(frame) / frame.shape[-2]
