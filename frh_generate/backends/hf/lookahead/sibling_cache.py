"""A preallocated key-value cache with spare slots, in which candidates sit side by side after the text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import Cache

from ..internals import require
from ..tuning.capture import Capture

Branches = tuple[int, ...]
PLAIN, HINTED, BOTH = (0,), (1,), (0, 1)

_Part = tuple[int, int]  # a layer's index, then 0 for its keys or 1 for its values
_ALIGNMENT = 64  # attention reads a multiple of this many slots, so GPU kernels see few shapes
_SPARE = 128
_STACKED = 16  # tensors in a slab: more means fewer copies a step, and more memory held twice while the cache grows
_WINDOW_STEP = 256  # a captured window starts at a multiple of this, so that prompts of similar lengths share a graph


def _aligned(count: int) -> int:
    return -(-count // _ALIGNMENT) * _ALIGNMENT


def _zeros(shape: Sequence[int], like: Tensor, capture: Capture | None) -> Tensor:
    return _fixed(capture.zeros(shape, like), capture) if capture else like.new_zeros(shape)


def _fixed(tensor: Tensor, capture: Capture | None) -> Tensor:
    """A compiler's CUDA graphs would copy any other input at each step, and are skipped if the step writes to one."""
    if capture and capture.compile_config:
        torch._dynamo.mark_static_address(tensor, guard=False)
    return tensor


class _Track:
    """The layers that have one attention window. Slot 0 holds the token at index `start`.

    Layers are stacked in slabs [layers, B, heads, slots, width], so that one copy moves a winner in many layers.
    """

    def __init__(
        self, parts: dict[_Part, Tensor], length: int, window: int | None, trims: bool, capture: Capture | None
    ) -> None:
        self.window, self.trims, self.capture = window, trims, capture
        # A compiler takes a write to one layer of a slab as a write to all of it.
        stack = 1 if capture and capture.compile_config else _STACKED
        self.start = length - next(iter(parts.values())).shape[-2]
        self.capacity = self.visible = 0
        groups = defaultdict(list)
        for part, tensor in parts.items():
            groups[tensor.device, tensor.dtype, tensor.shape].append(part)
        self.members = [group[i : i + stack] for group in groups.values() for i in range(0, len(group), stack)]
        self.slabs: list[Tensor] = []
        self.views = parts  # what attention reads

    def allocate(self, length: int, total: int) -> None:
        """Make room for the tokens up to index `total`. A slab at a time, so the old and new never both exist whole."""
        first = max(0, length - self.window + 1) if self.window and self.trims else 0
        start = first - first % _WINDOW_STEP if self.capture else first
        held = slice(first - self.start, length - self.start)
        self.capacity, self.visible, self.slabs = _aligned(total - start), 0, []
        for members in self.members:
            batch, heads, _, width = self.views[members[0]].shape
            slab = _zeros((len(members), batch, heads, self.capacity, width), self.views[members[0]], self.capture)
            for part, target in zip(members, slab, strict=True):
                target[:, :, first - start : length - start] = self.views[part][:, :, held]
                self.views[part] = target
            self.slabs.append(slab)
        self.start = start

    def reserve(self, length: int, total: int) -> None:
        """Let attention see the slots up to index `total`."""
        if total - self.start > self.capacity:
            self.allocate(length, total if self.capture else total + max(_SPARE, (length - self.start) // 8))
        if total - self.start > self.visible:
            self.visible = _aligned(total - self.start)
            for members, slab in zip(self.members, self.slabs, strict=True):
                for part, target in zip(members, slab, strict=True):
                    self.views[part] = _fixed(target[:, :, : self.visible], self.capture)

    def mask(self, real: Tensor, slots: Tensor, places: Tensor, dtype: torch.dtype) -> Tensor:
        """[B, 1, slots, visible], additive: a query sees its branch's `real` tokens before its place, and itself."""
        columns = torch.arange(self.start, self.start + self.visible, device=real.device)
        before = columns < places[:, None]
        if self.window:
            before &= columns > places[:, None] - self.window
        seen = (before & real[:, :, None, self.start : self.start + self.visible]).flatten(1, 2)
        return torch.where(seen | (columns == slots[:, None]), 0.0, torch.finfo(dtype).min)[:, None].to(dtype)


class SiblingCache(Cache):
    """Takes over the tensors of a prefilled `DynamicCache`, and can hand them back."""

    def __init__(self, source: Any, windows: list[int | None], mask: Tensor, capture: Capture | None) -> None:
        super().__init__(layers=[])
        self.source, self.length, self.capture = source, mask.shape[1], capture
        self.real = mask.bool()[:, None].repeat(1, len(BOTH), 1)  # [B, branch, slot]: what each text is made of
        self.plain = list(range(self.length))  # the slots of the plain text, with its padding
        self.cursor = _zeros((), mask.long(), capture).fill_(self.length)  # `length`, for captured steps
        by_window: dict[int | None, dict[_Part, Tensor]] = defaultdict(dict)
        trims = any(getattr(layer, "is_sliding", False) for layer in source.layers)
        for index, layer in enumerate(source.layers):
            if getattr(layer, "keys", None) is not None:
                by_window[windows[index]] |= {(index, 0): layer.keys, (index, 1): layer.values}
                layer.keys = layer.values = None
        self.tracks = {w: _Track(parts, self.length, w, trims, capture) for w, parts in by_window.items()}
        require(self.tracks, "the cache's layers have no keys and values")
        self.windows = windows
        self.targets: dict[int | None, Tensor] = {}

    def reserve(self, count: int) -> None:
        """Make `count` more slots visible. If they already are, no shape or address changes."""
        total = self.length + count
        if self.capture:
            total = max(total, self.capture.slots)
        for track in self.tracks.values():
            track.reserve(self.length, total)
        *rest, width = self.real.shape
        if (needed := max(track.start + track.visible for track in self.tracks.values())) > width:
            real = _zeros((*rest, needed), self.real, self.capture).fill_(True)
            real[:, :, :width] = self.real
            self.real = real

    def fork(self, shared: Tensor) -> None:
        """Begin the hinted text with the `shared` [B, T] tokens of the prompts. No window may be in reach."""
        self.real[:, 1, : self.length] = False
        self.real[:, 1, : shared.shape[1]] = shared
        for track in self.tracks.values():
            track.window = None

    def pad(self, real: Tensor, branch: Branches) -> None:
        """Say which tokens [B, n] of the next pass are no padding."""
        self.real[:, branch[0], self.length : self.length + real.shape[1]] = real

    def recording(self) -> tuple[list[Tensor], tuple[int, ...]]:
        """What a captured step depends on: tensors, and the numbers that place the text in them."""
        slabs = [slab for track in self.tracks.values() for slab in track.slabs]
        layout = tuple(n for track in self.tracks.values() for n in (track.start, track.visible, track.window or 0))
        return [self.real, self.cursor, *slabs], layout

    def ready(self, offsets: Tensor, branches: Branches, dtype: torch.dtype) -> tuple[Any, Tensor]:
        """The mask and the positions of a pass whose tokens stand `offsets` past the end of each branch's text."""
        slots = self.cursor + torch.arange(len(offsets) * len(branches), device=offsets.device)
        self.targets = {window: slots - track.start for window, track in self.tracks.items()}
        real, places = self.real[:, branches[0] : branches[-1] + 1], self.cursor + offsets
        masks = {
            "sliding_attention" if window else "full_attention": track.mask(real, slots, places, dtype)
            for window, track in self.tracks.items()
        }
        positions = (real.cumsum(2).index_select(2, places) - 1).clamp(min=0).flatten(1)
        return masks if len(masks) > 1 else next(iter(masks.values())), positions

    def update(self, key_states: Tensor, value_states: Tensor, layer_idx: int, *_: Any, **__: Any) -> Any:
        window = self.windows[layer_idx]
        views, slots = self.tracks[window].views, self.targets[window].to(key_states.device)
        keys, values = views[layer_idx, 0], views[layer_idx, 1]
        keys.index_copy_(2, slots, key_states.to(keys.dtype))
        values.index_copy_(2, slots, value_states.to(values.dtype))
        return keys, values

    def get_seq_length(self, layer_idx: int = 0) -> Any:
        return self.cursor

    def advance(self, count: int, branch: Branches) -> None:
        """Count the first tokens of the last pass as one branch's text."""
        self.real[:, 1 - branch[0], self.length : self.length + count] = False
        self.plain += range(self.length, self.length + count) if branch == PLAIN else ()
        self.length += count
        self.cursor += count

    def move_first(self, winners: Tensor, candidates: int, branches: int) -> None:
        """Move one of the last pass's `candidates` in each branch to the first spare slots. `winners` is [B]."""
        places = winners[:, None] + candidates * torch.arange(branches, device=winners.device)
        for track in self.tracks.values():
            for slab in track.slabs:
                spare, (layers, _, heads, _, width) = slab[:, :, :, self.length - track.start :], slab.shape
                index = places.to(slab.device)[None, :, None, :, None].expand(layers, -1, heads, -1, width)
                spare[:, :, :, :branches] = spare.gather(3, index)

    @contextmanager
    def lent(self, count: int) -> Iterator[None]:
        """Let other passes use the first spare slots, and then put the candidates back in them."""
        tracks = self.tracks.values()
        spare = [slab.narrow(3, self.length - track.start, count) for track in tracks for slab in track.slabs]
        saved = [slots.clone() for slots in spare]
        yield
        for slots, values in zip(spare, saved, strict=True):
            slots.copy_(values)

    def reorder_cache(self, beam_idx: Tensor) -> None:
        self.real.copy_(self.real[beam_idx])
        for track in self.tracks.values():
            for slab in track.slabs:
                slab.copy_(slab.index_select(1, beam_idx.to(slab.device)))
            if not track.slabs:  # no pass has followed the prefill
                track.views = {part: view[beam_idx.to(view.device)] for part, view in track.views.items()}

    def reset(self) -> None:
        self.length, self.plain = 0, []
        self.cursor.zero_()
        for track in self.tracks.values():
            track.start = 0

    def hand_back(self) -> Any:
        """The source cache, as plain decoding of the same tokens would have left it."""
        if len(self.plain) < self.length:
            self._drop_hinted()
        for window, track in self.tracks.items():
            first = max(0, self.length - window + 1) if window and track.trims else 0
            for (index, part), view in track.views.items():
                layer = self.source.layers[index]
                setattr(layer, ("keys", "values")[part], view[:, :, first - track.start : self.length - track.start])
                if hasattr(layer, "cumulative_length"):
                    layer.cumulative_length = self.length
        return self.source

    def _drop_hinted(self) -> None:
        first = next((place for place, slot in enumerate(self.plain) if place != slot), len(self.plain))
        self.length, moved = len(self.plain), torch.tensor(self.plain[first:], dtype=torch.long)
        for slab in (slab for track in self.tracks.values() for slab in track.slabs):
            slab[:, :, :, first : self.length] = slab.index_select(3, moved.to(slab.device))
