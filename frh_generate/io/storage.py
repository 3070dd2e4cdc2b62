"""Versioned, checksummed safetensors files, written atomically."""

import json
import os
from pathlib import Path
from typing import Any

import torch
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ..errors import ConceptError
from .writing import replacing


def digest(tensors: dict[str, Tensor], text: str = "") -> str:
    """An exact hash of the tensors' names, shapes, types and bytes, read a slice at a time."""
    state = xxhash.xxh3_128(text.encode())
    for name, tensor in sorted(tensors.items()):
        state.update(f"{name} {tuple(tensor.shape)} {tensor.dtype}".encode())
        for rows in tensor.split(4096):
            state.update(rows.cpu().contiguous().view(torch.uint8).numpy().data)
    return state.hexdigest()


def write(path: Path, kind: str, version: int, tensors: dict[str, Tensor], record: dict[str, Any]) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps(record, ensure_ascii=False)
    header = {"format": f"frh-{kind}", "version": str(version), "record": text, "checksum": digest(tensors, text)}
    with replacing(path) as draft:
        try:
            save_file(tensors, draft, header)
        except SafetensorError as error:
            raise OSError(error) from error


def read(path: Path, kind: str, version: int) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the record that `write` stored, in this version of the format or an earlier one."""
    if not os.path.isfile(path):
        raise ConceptError(f"There is no {kind} file at {path}.")
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
            if header.get("format") != f"frh-{kind}":
                raise ConceptError(f"{path} is a safetensors file, but not a {kind} file.")
            if header.get("version") not in [str(known) for known in range(1, version + 1)]:
                raise ConceptError(
                    f"{path} has {kind} format {header.get('version')}, and this release reads up to format {version}. "
                    "Upgrade frh-generate."
                )
            # Copied, so that nothing stays mapped to a file that may be replaced.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise ConceptError(f"{path} is truncated, unreadable or not a {kind} file: {error}") from error
    if header.get("checksum") != digest(tensors, header.get("record", "")):
        raise ConceptError(f"{path} is damaged: its contents don't match its checksum.")
    return tensors, json.loads(header["record"])
