"""A preallocated key-value cache whose slots are in no order. A mask says which of them make up a text."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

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


def aligned(count: int) -> int:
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
        self.reserve(count)
        self.visible = self.capacity if self._capture else aligned(count)

    def reserve(self, count: int) -> None:
        if count > self.capacity:
            self._allocate(count, first=0)

    def copy(self, source: tuple[int, np.ndarray], target: tuple[int, np.ndarray]) -> None:
        """From some slots of one row to some of another."""
        (row, slots), (to_row, to_slots) = source, target
        devices = {held.device for held in self.parts.values()}
        places = {device: torch.from_numpy(np.stack([slots, to_slots])).to(device) for device in devices}
        for held in self.parts.values():
            old, new = places[held.device]
            held[to_row].index_copy_(1, new, held[row].index_select(1, old))

    def _allocate(self, count: int, first: int) -> None:
        """A tensor at a time, so that the old cache and the new never both exist whole."""
        capture = self._capture
        self.capacity = capture.rounded(count + self._ahead) if capture else aligned(count + max(_SPARE, count // 8))
        for part, old in self.parts.items():
            shape = (*old.shape[:2], self.capacity, old.shape[3])
            old = old.clone() if capture and not first else old  # it may be lent the same memory again
            self.parts[part] = capture.zeros(part, shape, old) if capture else old.new_zeros(shape)
            self.parts[part][:, :, first : first + old.shape[2]] = old


class RowBlock(NamedTuple):
    """Some rows of the cache, whose tokens attention takes together."""

    rows: slice
    places: Tensor  # [rows, n]: those tokens' places in the pass. It is empty if they are all of them, in order.
    mask: Tensor  # [rows, 1, n, slots]


class SlotCache(Cache):
    """Takes over the keys and values of a prefilled `DynamicCache`, and can hand them back."""

    def __init__(self, source: Any, windows: list[int | None], ahead: int, capture: Capture | None) -> None:
        """`windows` has an entry for each layer of the model, also one that uses another's keys."""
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
        self._numbers = [list(by_window).index(window) if window in by_window else -1 for window in windows]
        self._rows = self.order = torch.empty(0)
        self._targets: Sequence[Tensor] = ()
        self._blocks: Sequence[list[RowBlock]] = ()

    def ready(self, rows: Tensor, targets: Sequence[Tensor], blocks: Sequence[list[RowBlock]], order: Tensor) -> None:
        """Prepare a pass of T tokens, each in one of the `rows` [T]. The next two have an entry for each track.

        `targets` [T] has each token's slot. `order` [T] has its place among the blocks', unless that is its own.
        """
        self._rows, self._targets, self._blocks, self.order = rows, targets, blocks, order

    def blocks_of(self, layer: int) -> list[RowBlock]:
        return self._blocks[self._numbers[layer]]

    def update(self, key_states: Tensor, value_states: Tensor, layer_idx: int, *_: Any, **__: Any) -> Any:
        number, device = self._numbers[layer_idx], key_states.device
        track, rows, slots, found = self.tracks[number], self._rows.to(device), self._targets[number].to(device), []
        for part, new in enumerate((key_states, value_states)):
            held = track.parts[layer_idx, part]
            held[rows, :, slots] = new[0].transpose(0, 1).to(held.dtype)
            found.append(held[:, :, : track.visible])
        return tuple(found)

    def get_seq_length(self, layer_idx: int = 0) -> int:
        """Each pass is given its positions. A model that counts from this instead is far off, and fails its trial."""
        return 2**16

    def hand_back(self, slots: np.ndarray) -> None:
        """Leave the source as plain decoding would have, of the texts in `slots` [tracks, B, T]."""
        for track, held_slots in zip(self.tracks, torch.from_numpy(slots), strict=True):
            kept = (
                held_slots[:, max(0, held_slots.shape[1] - track.window + 1) :]
                if track.window and self.trims
                else held_slots
            )
            while track.parts:
                (index, part), held = track.parts.popitem()
                layer = self._source.layers[index]
                setattr(layer, _NAMES[part], held.take_along_dim(kept.to(held.device)[:, None, :, None], 2))
                if hasattr(layer, "cumulative_length"):
                    layer.cumulative_length = held_slots.shape[1]
