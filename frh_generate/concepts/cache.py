"""The disk cache, for what takes long to compute from a model. A missing, damaged or foreign entry is rebuilt."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from platformdirs import user_cache_path
from torch import Tensor

from ..errors import ConceptError
from ..geometry.whitening import Whitening, fit_whitening
from . import storage

_WHITENING_VERSION = 1


def cached(kind: str, version: int, key: str, build: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """What `build` returns, kept where the disk allows. `key` is a hash of all that it depends on."""
    folder = Path(os.environ.get("FRH_CACHE") or user_cache_path("frh_generate")).expanduser()
    path = folder / f"{kind}-{version}-{key}.safetensors"
    with suppress(ConceptError):
        tensors, record = storage.read(path, kind, version)
        if record == {"key": key}:
            return tensors
    tensors = build()
    with suppress(ConceptError, OSError):
        folder.mkdir(parents=True, exist_ok=True)
        storage.write(path, kind, version, tensors, {"key": key})
    return tensors


def cached_whitening(weight: Tensor, key: str) -> Whitening:
    device = weight.device if weight.is_cuda else torch.device("cpu")  # other accelerators lack float64

    def build() -> dict[str, Tensor]:
        if not all(rows.isfinite().all() for rows in weight.split(4096)):
            raise ConceptError("The model's output head holds NaN or infinite weights.")
        return vars(fit_whitening(weight, device))

    tensors = cached("whitening", _WHITENING_VERSION, key, build)
    return Whitening(**{name: tensor.to(device) for name, tensor in tensors.items()})
