"""The unembedding matrix as whitened token vectors."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..errors import ConceptError
from ..geometry.precision import full_precision
from ..geometry.whitening import Whitening, fit_whitening
from ..io import cache, storage
from .signature import Signature
from .vocabulary import Vocabulary

Matrix = Callable[[], AbstractContextManager[Tensor]]  # lends the weights [V, d], which may be offloaded in between

_WHITENING_VERSION = 1


@dataclass(frozen=True, eq=False)
class Identity:
    """What a concept keeps of its head: enough to recognise it and to read its tokens, and none of its matrices."""

    signature: Signature
    key: str  # an exact hash of the matrix, which names its entries in the disk cache
    vocabulary: Vocabulary


@dataclass(frozen=True, eq=False)
class Head:
    matrix: Matrix
    identity: Identity
    whitening: Whitening

    @classmethod
    def of(cls, name: str, matrix: Matrix, tokenizer: Any) -> "Head":
        if not hasattr(tokenizer, "convert_ids_to_tokens"):
            raise ConceptError(f"Expected the model's tokenizer, got {type(tokenizer).__name__}.")
        with matrix() as weight:
            if tokenizer.vocab_size > len(weight):
                raise ConceptError(
                    f"The tokenizer has {tokenizer.vocab_size} tokens, but {name} predicts only {len(weight)}. "
                    "Pass the model's own tokenizer."
                )
            vocabulary = Vocabulary(tokenizer, len(weight))
            rows = weight[: vocabulary.size]
            key = storage.digest({"head": rows})
            return cls(matrix, Identity(Signature.of(name, vocabulary.digest, rows), key, vocabulary), _fit(rows, key))

    @classmethod
    def again(cls, identity: Identity, matrix: Matrix) -> "Head":
        """The head that gave `identity`, over the same weights, perhaps in another process or floating-point type."""
        with matrix() as weight:
            rows = weight[: identity.vocabulary.size]
            kept = cache.stored("whitening", _WHITENING_VERSION, identity.key)
            return cls(matrix, identity, _beside(rows, kept) if kept else _fit(rows, storage.digest({"head": rows})))

    @property
    def vocabulary(self) -> Vocabulary:
        return self.identity.vocabulary

    def fits(self, signature: Signature) -> bool:
        with self.matrix() as weight:
            return signature.vocabulary == self.identity.signature.vocabulary and signature.fits(weight)

    @contextmanager
    def vectors(self) -> Iterator[Callable[[Any], Tensor]]:
        """`token_vectors`, for many calls on one reading of the matrix."""
        with self._rows() as weight:
            yield lambda tokens: self.whitening.token_vectors(weight[tokens]).cpu()

    def token_vectors(self, tokens: Sequence[int]) -> Tensor:
        """[n, d] on the CPU."""
        with self.vectors() as vectors:
            return vectors(list(tokens))

    def cosines(self, direction: Tensor) -> Tensor:
        """[vocabulary size] on the CPU: each token vector's cosine with a unit direction."""
        with self._rows() as weight:
            return self.whitening.cosines(weight, direction).cpu()

    def dots(self, vectors: Tensor) -> Tensor:
        """[vocabulary size, m] on the CPU: each token vector's dot products with `vectors` [m, d]."""
        with self._rows() as weight:
            return self.whitening.dots(weight, vectors).cpu()

    @contextmanager
    def _rows(self) -> Iterator[Tensor]:
        with self.matrix() as weight, full_precision(weight.device):
            yield weight[: self.vocabulary.size]


def _device(weight: Tensor) -> torch.device:
    return weight.device if weight.is_cuda else torch.device("cpu")  # other accelerators lack float64


def _beside(weight: Tensor, tensors: dict[str, Tensor]) -> Whitening:
    return Whitening(**{name: tensor.to(_device(weight)) for name, tensor in tensors.items()})


def _fit(weight: Tensor, key: str) -> Whitening:
    def build() -> dict[str, Tensor]:
        if not all(rows.isfinite().all() for rows in weight.split(4096)):
            raise ConceptError("The model's output head holds NaN or infinite weights.")
        with full_precision(weight.device):
            return vars(fit_whitening(weight, _device(weight)))

    return _beside(weight, cache.cached("whitening", _WHITENING_VERSION, key, build))
