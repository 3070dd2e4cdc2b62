"""The change of basis in which a model's token vectors are uncorrelated (the paper's Eq. 3)."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

_CHUNK = 2048  # rows at a time: 134 MB in float64 at d = 8192
_NULL_EIGENVALUE = 1e-10  # as a share of the largest; GPT-2's smallest real one is 1e-6
_ITERATIONS = 30  # too few to converge with an eigenvalue that small


@dataclass(frozen=True, eq=False)
class Whitening:
    """For an unembedding W [V, d] with mean row u0 and covariance Σ. All float32."""

    mean: Tensor  # [d] u0
    root: Tensor  # [d, d] Σ^(+1/2)
    inverse_root: Tensor  # [d, d] Σ^(-1/2)
    lengths: Tensor  # [V] the length of each token vector

    def token_vectors(self, rows: Tensor) -> Tensor:
        """g = Σ^(-1/2) (W[y] - u0). A word's tokens, in order, give its word frame (Eq. 10)."""
        return (rows.to(self.mean) - self.mean) @ self.inverse_root

    def features(self, states: Tensor) -> Tensor:
        """f = Σ^(+1/2) h, so that g(y)·f is the centred logit of y."""
        return states.to(self.mean) @ self.root

    def dots(self, weight: Tensor, vectors: Tensor) -> Tensor:
        """[V, m]: each token vector's dot products with `vectors` [m, d], without forming the whitened vocabulary."""
        folded = self.inverse_root @ vectors.to(self.mean).T
        return torch.cat([(rows - self.mean) @ folded for rows in _chunks(weight, self.mean.device, torch.float32)])

    def cosines(self, weight: Tensor, direction: Tensor) -> Tensor:
        """[V]: each token vector's cosine with a unit direction."""
        return self.dots(weight, direction[None])[:, 0] / self.lengths.clamp(min=1e-12)


def fit_whitening(weight: Tensor, device: torch.device) -> Whitening:
    """Take the roots of the covariance of `weight`'s rows in float64 on `device`, a chunk of rows at a time."""
    mean = torch.stack([rows.sum(0) for rows in _chunks(weight, device, torch.float64)]).sum(0) / len(weight)
    roots = iterated_roots(_covariance(weight, mean)) if device.type == "cuda" else None
    root, inverse_root = roots or eigen_roots(_covariance(weight, mean))
    mean = mean.float()
    lengths = [((rows - mean) @ inverse_root).norm(dim=-1) for rows in _chunks(weight, device, torch.float32)]
    return Whitening(mean, root, inverse_root, torch.cat(lengths))


def _chunks(matrix: Tensor, device: torch.device, dtype: torch.dtype) -> Iterator[Tensor]:
    return (rows.to(device).to(dtype) for rows in matrix.split(_CHUNK))


def _covariance(weight: Tensor, mean: Tensor) -> Tensor:
    total = mean.new_zeros(len(mean), len(mean))
    for rows in _chunks(weight, mean.device, torch.float64):
        centred = rows - mean
        total.addmm_(centred.T, centred)
    return total.div_(len(weight) - 1)


def eigen_roots(covariance: Tensor) -> tuple[Tensor, Tensor]:
    """Σ^(+1/2) and Σ^(-1/2) in float32, without the null directions. Σ is overwritten: it is 0.5 GB at d = 8192."""
    values, vectors = torch.linalg.eigh(covariance.T, out=(covariance.new_empty(len(covariance)), covariance.T))
    kept = values > _NULL_EIGENVALUE * values[-1]
    return _symmetric(vectors, values.sqrt().where(kept, 0)), _symmetric(vectors, values.rsqrt().where(kept, 0))


def iterated_roots(covariance: Tensor) -> tuple[Tensor, Tensor] | None:
    """The same roots by Newton-Schulz iteration, or None if Σ is too near singular. Σ is overwritten.

    It holds three d × d matrices, where a GPU's eigensolver holds five.
    """
    scale = covariance.norm()
    root, inverse = covariance.div_(scale), torch.eye(len(covariance), dtype=torch.float64, device=covariance.device)
    for _ in range(_ITERATIONS):
        error = inverse @ root
        error.diagonal().sub_(1)
        converged = bool(error.norm() < 1e-6)  # the update below squares it
        for rows in root.split(_CHUNK // 2):
            rows.sub_(rows @ error, alpha=0.5)
        for columns in inverse.split(_CHUNK // 2, dim=1):
            columns.sub_(error @ columns, alpha=0.5)
        del error
        if converged:
            return root.mul_(scale.sqrt()).float(), inverse.div_(scale.sqrt()).float()
    return None


def _symmetric(vectors: Tensor, values: Tensor) -> Tensor:
    """V diag(values) Vᵀ, rounded to float32 a chunk at a time."""
    result = torch.empty(vectors.shape, dtype=torch.float32, device=vectors.device)
    for target, rows in zip(result.split(_CHUNK), vectors.split(_CHUNK), strict=True):
        target.copy_((rows * values) @ vectors.T)
    return result
