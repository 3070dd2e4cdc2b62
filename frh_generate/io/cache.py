"""The disk cache, for what takes long to compute from a model. A missing, damaged or foreign entry is rebuilt."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path
from torch import Tensor

from ..errors import ConceptError
from . import storage


def stored(kind: str, version: int, key: str) -> dict[str, Tensor] | None:
    with suppress(ConceptError):
        tensors, record = storage.read(_path(kind, version, key), kind, version)
        if record == {"key": key}:
            return tensors
    return None


def cached(kind: str, version: int, key: str, build: Callable[[], dict[str, Tensor]]) -> dict[str, Tensor]:
    """What `build` returns, kept where the disk allows. `key` is a hash of all that it depends on."""
    if tensors := stored(kind, version, key):
        return tensors
    store(kind, version, key, tensors := build())
    return tensors


def store(kind: str, version: int, key: str, tensors: dict[str, Tensor]) -> None:
    path = _path(kind, version, key)
    with suppress(ConceptError, OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        storage.write(path, kind, version, tensors, {"key": key})


def _path(kind: str, version: int, key: str) -> Path:
    folder = Path(os.environ.get("FRH_CACHE") or user_cache_path("frh_generate")).expanduser()
    return folder / f"{kind}-{version}-{key}.safetensors"
