"""Keeping frame arithmetic in float32 inside a user's autocast block."""

from contextlib import AbstractContextManager

import torch


def full_precision(device: torch.device) -> AbstractContextManager[object]:
    return torch.autocast(device.type, enabled=False)


def current_precision(device: torch.device) -> AbstractContextManager[object]:
    """A context that restores the autocast state of this moment, for the model's own passes."""
    kind = device.type
    return torch.autocast(kind, dtype=torch.get_autocast_dtype(kind), enabled=torch.is_autocast_enabled(kind))
