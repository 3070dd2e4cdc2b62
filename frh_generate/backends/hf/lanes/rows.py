"""Lanes as rows of an ordinary batch, which suits any model."""

import copy
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_map

from ....steering.lanes import End, Lane
from ..model.changes import foreign_code
from ..model.families import accepts, cache_argument, new_cache
from ..model.states import read_through
from ..model.twin import twin
from ..model.unwrapping import Model
from .base import ModelLanes

_EVERY = 8  # tokens between the snapshots that a lane keeps, so as to go back
_FAR = 16  # unread tokens from which one pass over the whole text is faster than a pass for each


class RecomputedLanes(ModelLanes):
    """There is no cache, so each pass reads whole texts."""

    def _advance(self, lanes: list[Lane]) -> None:
        self._check_room(lanes)
        for group in _grouped(lanes, lambda lane: self._padding(lane) + len(lane)):
            lengths = list(map(len, group))
            self._pass(group, lengths, **self._whole(group, lengths), use_cache=False)

    def _padding(self, lane: Lane) -> int:
        """That of its prompt in the batch, so that lanes with as many new tokens line up."""
        return self.prompt.width - self._lengths[lane.row]

    def _whole(self, lanes: list[Lane], lengths: list[int]) -> dict[str, Any]:
        """The `forward` arguments for so many tokens of each lane."""
        widths = [self._padding(lane) + length for lane, length in zip(lanes, lengths, strict=True)]
        width = int(min(max(widths), self.room))
        texts = [lane.tokens[:length] for lane, length in zip(lanes, lengths, strict=True)]
        pads = [self.prompt.padding(lane.row) for lane in lanes]
        ids = torch.tensor([[pad] * (width - len(text)) + text for pad, text in zip(pads, texts, strict=True)])
        mask = torch.tensor([[0] * (width - length) + [1] * length for length in lengths]).to(self.device)
        content = self._content([lane.row for lane in lanes], ids.to(self.device))
        return content | {"attention_mask": mask, "position_ids": (mask.cumsum(1) - 1).clamp(min=0)}

    def _pass(self, lanes: list[Lane], lengths: list[int], **inputs: Any) -> None:
        """Run the model, after which it has read so many tokens of each lane."""
        if not accepts(self.model, "position_ids"):
            inputs.pop("position_ids", None)
        for lane, length, states, logits in zip(lanes, lengths, *read_through(self._twin, **inputs), strict=True):
            lane.read = length
            if length == len(lane):
                lane.remember(End(states[-1].clone(), logits))

    @cached_property
    def _twin(self) -> Model:
        return twin(self.model)


@dataclass(frozen=True, eq=False)
class _Batch:
    """A cache as one pass left it. It is never used again, only copied."""

    cache: Any
    mask: Tensor
    is_long: bool  # its keys have longrope's frequencies for long texts


class _Snapshot(NamedTuple):
    length: int
    batch: _Batch
    row: int


class RowLanes(RecomputedLanes):
    """A recurrent state can't be cropped. So a lane holds a few snapshots, and goes back by replaying from one."""

    def _advance(self, lanes: list[Lane]) -> None:
        """A lane that another begins with goes first, and the other goes on from its snapshot."""
        self._check_room(lanes)
        for lane in lanes:
            self._resume(lane)
        lanes = [lane for lane in lanes if not any(_begins_with(lane, other) for other in lanes)]
        fresh = [lane for lane in lanes if not lane.held or (len(lane) - lane.read > _FAR and not self._is_changed)]
        for group in _grouped(fresh, lambda lane: lane.start == self._lengths[lane.row]):
            self._prefill(group, [lane.start if self._is_changed else len(lane) for lane in group])
        # Caches can be joined only if they are as wide. The narrowest go first, and so catch up with the others.
        while waiting := [lane for lane in lanes if lane.read < len(lane)]:
            self._step(min(_grouped(waiting, _width), key=lambda group: _width(group[0])))

    def _resume(self, lane: Lane) -> None:
        """Go back to its latest snapshot, or to that of a lane that it begins with."""
        lane.held = tuple(snapshot for snapshot in lane.held or () if snapshot.length <= lane.read)
        lane.read = lane.held[-1].length if lane.held else 0
        for other in self.live if len(lane) - lane.read > 1 else ():
            if other.held and lane.read < other.read == other.held[-1].length and _begins_with(lane, other):
                lane.held, lane.read = other.held, other.read

    @cached_property
    def _is_changed(self) -> bool:
        """A user's hook may treat the last position specially, so each new token has to be the last one once."""
        return foreign_code(self.model) is not None

    def _prefill(self, lanes: list[Lane], lengths: list[int]) -> None:
        cache, inputs = new_cache(self.model), self._whole(lanes, lengths)
        self._pass(lanes, lengths, **inputs, **self._with(cache))
        batch = _Batch(cache, inputs["attention_mask"], self._is_long(lengths))
        for row, lane in enumerate(lanes):
            lane.held = (_Snapshot(lane.read, batch, row),)

    def _step(self, lanes: list[Lane]) -> None:
        """Read one more token of each. The model's own hook applies its family's way with masks."""
        groups = _grouped(lanes, lambda lane: lane.held[-1].batch)
        lanes = [lane for group in groups for lane in group]
        parts = [(group[0].held[-1].batch, [lane.held[-1].row for lane in group]) for group in groups]
        lengths = [lane.read + 1 for lane in lanes]
        ids = torch.tensor([[lane.tokens[lane.read]] for lane in lanes]).to(self.device)
        is_outdated = any(batch.is_long != self._is_long(lengths) for batch, _ in parts)
        if is_outdated or _width(lanes[0]) >= self.room:  # or its padding has to go
            return self._prefill(lanes, lengths)
        cache = _joined([(batch.cache, rows) for batch, rows in parts])
        mask = F.pad(torch.cat([batch.mask[rows] for batch, rows in parts]), (0, 1), value=1)
        places = {"attention_mask": mask, "position_ids": mask.sum(1, keepdim=True) - 1}
        inputs = self._twin.prepare_inputs_for_generation(ids, **places, is_first_iteration=False, **self._with(cache))
        self._pass(lanes, lengths, **inputs)
        batch = _Batch(cache, mask, self._is_long(lengths))
        for row, lane in enumerate(lanes):
            is_kept = len(lane.held) == 1 or _width(lane) % _EVERY == 0
            lane.held = (*(lane.held if is_kept else lane.held[:-1])[-2:], _Snapshot(lane.read, batch, row))

    def _is_long(self, lengths: list[int]) -> bool:
        return self._threshold is not None and max(lengths) > self._threshold

    def _with(self, cache: Any) -> dict[str, Any]:
        return {str(cache_argument(self.model)): cache, "use_cache": True}


def _begins_with(lane: Lane, other: Lane) -> bool:
    return other.row == lane.row and len(other) < len(lane) and lane.tokens[: len(other)] == other.tokens


def _width(lane: Lane) -> int:
    return lane.held[-1].batch.mask.shape[1]


def _grouped(lanes: Iterable[Lane], key: Callable[[Lane], Hashable]) -> list[list[Lane]]:
    groups = defaultdict(list)
    for lane in lanes:
        groups[key(lane)].append(lane)
    return list(groups.values())


def _joined(parts: list[tuple[Any, list[int]]]) -> Any:
    """A new cache of some rows of each of these."""

    def join(*values: Any) -> Any:
        if not isinstance(values[0], Tensor):
            return values[0]
        if values[0].ndim < 2:  # a count, or a tensor that is still empty
            return values[0].clone()
        return torch.cat([value[rows] for value, (_, rows) in zip(values, parts, strict=True)])

    joined = copy.copy(parts[0][0])
    joined.layers = list(map(copy.copy, joined.layers))
    for layer, *sources in zip(joined.layers, *(cache.layers for cache, _ in parts), strict=True):
        vars(layer).update(tree_map(join, *map(vars, sources)))
    return joined
