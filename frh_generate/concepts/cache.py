"""The disk cache of whitenings, keyed on an exact hash of the head."""

import os
from contextlib import suppress
from pathlib import Path

import torch
from platformdirs import user_cache_path
from torch import Tensor

from ..errors import ConceptError
from ..geometry.whitening import Whitening, fit_whitening
from . import storage

_VERSION = 1


def cached_whitening(weight: Tensor) -> Whitening:
    """Read the whitening of `weight`, or compute it and keep it where the disk allows."""
    device = weight.device if weight.is_cuda else torch.device("cpu")  # other accelerators lack float64
    folder = Path(os.environ.get("FRH_CACHE") or user_cache_path("frh_generate")).expanduser()
    path = folder / f"whitening-{_VERSION}-{storage.digest({'head': weight})}.safetensors"
    with suppress(ConceptError):
        tensors, _ = storage.read(path, "whitening", _VERSION)
        return Whitening(**{name: tensor.to(device) for name, tensor in tensors.items()})
    if not all(rows.isfinite().all() for rows in weight.split(4096)):
        raise ConceptError("The model's output head holds NaN or infinite weights.")
    whitening = fit_whitening(weight, device)
    with suppress(ConceptError, OSError):
        folder.mkdir(parents=True, exist_ok=True)
        storage.write(path, "whitening", _VERSION, vars(whitening), {})
    return whitening
