"""A preallocated key-value cache whose slots are in no order. A mask says which of them make up a text."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import Cache

from ..internals import require
from ..tuning.capture import Capture

NONE = 0  # the slot that stands for none. What only fills up a pass is written there.

_Part = tuple[int, int]  # a layer's index, then 0 for its keys or 1 for its values
_NAMES = ("keys", "values")
_ALIGNMENT = 64  # attention reads a multiple of this many slots, so GPU kernels see few shapes
_SPARE = 128


def _aligned(count: int) -> int:
    return -(-count // _ALIGNMENT) * _ALIGNMENT


class Track:
    """The layers that have one attention window. Each tensor is [B, heads, slots, width]."""

    def __init__(self, parts: dict[_Part, Tensor], window: int | None, ahead: int, capture: Capture | None) -> None:
        """`parts` go into the slots from 1 on. A captured call needs about `ahead` more."""
        self.parts, self.window, self._ahead, self._capture = parts, window, ahead, capture
        self.adopted = next(iter(parts.values())).shape[2]
        self.capacity = self.visible = 0
        self._allocate(self.adopted + 1, first=1)

    def show(self, count: int) -> None:
        """Let attention see so many slots. A captured pass sees them all, so that its shape stays the same."""
        if count > self.capacity:
            self._allocate(count, first=0)
        self.visible = self.capacity if self._capture else _aligned(count)

    def _allocate(self, count: int, first: int) -> None:
        """A tensor at a time, so that the old cache and the new never both exist whole."""
        capture = self._capture
        self.capacity = capture.rounded(count + self._ahead) if capture else _aligned(count + max(_SPARE, count // 8))
        for part, old in self.parts.items():
            shape = (*old.shape[:2], self.capacity, old.shape[3])
            old = old.clone() if capture and not first else old  # it may be lent the same memory again
            self.parts[part] = capture.zeros(part, shape, old) if capture else old.new_zeros(shape)
            self.parts[part][:, :, first : first + old.shape[2]] = old


class SlotCache(Cache):
    """Takes over the tensors of a prefilled `DynamicCache`, and can hand them back."""

    def __init__(self, source: Any, windows: list[int | None], ahead: int, capture: Capture | None) -> None:
        super().__init__(layers=[])
        self._source, self.trims = source, any(getattr(layer, "is_sliding", False) for layer in source.layers)
        by_window: dict[int | None, dict[_Part, Tensor]] = defaultdict(dict)
        for index, layer in enumerate(source.layers):
            if getattr(layer, "keys", None) is not None:
                by_window[windows[index]] |= {(index, 0): layer.keys, (index, 1): layer.values}
                layer.keys = layer.values = None
        require(by_window, "the cache's layers have no keys and values")
        self.tracks = [
            Track(parts, window, min(ahead, 3 * window + _SPARE) if window and self.trims else ahead, capture)
            for window, parts in by_window.items()
        ]
        self._numbers = {index: number for number, track in enumerate(self.tracks) for index, _ in track.parts}
        self._rows: Tensor | None = None
        self._targets: tuple[Tensor, ...] = ()

    def ready(self, rows: Tensor | None, targets: tuple[Tensor, ...], seen: tuple[Tensor, ...], dtype: Any) -> Any:
        """Prepare a pass over all rows, or over `rows` [R], and return its mask.

        For each track, `targets` [R, n] has the slot of each token, and `seen` [R, n, visible] the slots that it sees.
        """
        self._rows, self._targets = rows, targets
        masks = {
            "sliding_attention" if track.window else "full_attention": torch.where(
                own[:, None], 0.0, torch.finfo(dtype).min
            ).to(dtype)
            for track, own in zip(self.tracks, seen, strict=True)
        }
        return masks if len(masks) > 1 else next(iter(masks.values()))

    def update(self, key_states: Tensor, value_states: Tensor, layer_idx: int, *_: Any, **__: Any) -> Any:
        number, device = self._numbers[layer_idx], key_states.device
        track, slots, found = self.tracks[number], self._targets[number].to(device), []
        for part, new in enumerate((key_states, value_states)):
            held = track.parts[layer_idx, part]
            if self._rows is None:
                held.scatter_(2, slots[:, None, :, None].expand_as(new), new.to(held.dtype))
                found.append(held[:, :, : track.visible])
            else:
                held[(rows := self._rows.to(device))[:, None], :, slots] = new.transpose(1, 2).to(held.dtype)
                found.append(held[rows, :, : track.visible])
        return tuple(found)

    def get_seq_length(self, layer_idx: int = 0) -> int:
        """Each pass is given its positions and its mask, so a model has no use for this."""
        return 0

    def hand_back(self, slots: np.ndarray) -> None:
        """Leave the source as plain decoding would have, of the texts in `slots` [tracks, B, T]."""
        for track, own in zip(self.tracks, torch.from_numpy(slots), strict=True):
            kept = own[:, max(0, own.shape[1] - track.window + 1) :] if track.window and self.trims else own
            while track.parts:
                (index, part), held = track.parts.popitem()
                layer = self._source.layers[index]
                setattr(layer, _NAMES[part], held.take_along_dim(kept.to(held.device)[:, None, :, None], 2))
                if hasattr(layer, "cumulative_length"):
                    layer.cumulative_length = own.shape[1]
