"""Lanes side by side in one cache and one pass. A lane is a list of slots, so forking or going back copies nothing."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from ....steering.lanes import End, Lane, shared_length
from ..model.families import attention_windows, cache_argument, new_cache
from ..model.prompt import Prompt
from ..model.unwrapping import Model
from ..tuning.attention import without_cudnn
from ..tuning.capture import Capture
from .base import ModelLanes
from .layout import Layout
from .planning import Held, PassPlan
from .recurrent import Recurrence, recurrent_layers
from .slots import NONE, SlotCache
from .trunk import SplitModel, trunk_path


class SiblingLanes(ModelLanes):
    """It reads nothing until it is asked. Then it takes over a cache of the prompts, copies one, or fills its own."""

    lender: Callable[[], Any] | None = None  # gives another loop's cache of the prompts, while that lives

    def __init__(self, model: Model, prompt: Prompt, capture: Capture | None = None) -> None:
        super().__init__(model, prompt)
        self._is_hybrid = bool(recurrent_layers(new_cache(model)))
        is_spread = len(set(getattr(model, "hf_device_map", {}).values())) > 1
        # Longrope waits for the device in each pass, and a hybrid's passes have no fixed shape.
        self._capture = None if self._threshold or self._is_hybrid or is_spread else capture
        self._given: Any = None
        self._cache: Any = None
        self._recurrence: Recurrence | None = None
        self._is_real = np.array(prompt.is_real())

    def adopt(self, cache: Any, logits: Tensor) -> None:
        """Continue from a `DynamicCache` that holds the prompts, and gave `logits` [B, V]."""
        self._given = cache
        for root, row in zip(self.roots, logits, strict=True):
            root.remember(End(None, row))

    def close(self, lanes: list[Lane] | None, hands_back: bool) -> None:
        """With `hands_back`, leave the adopted cache with `lanes`, one of each row, or else with the prompts alone."""
        going_on = [lane for lane in lanes or () if len(lane) > lane.start] if hands_back else []
        for lane in (lane for lane in going_on if not self._is_whole(lane)):
            lane.ends.pop(len(lane), None)
        self.read(going_on)
        if hands_back and self._cache is not None:
            lanes = going_on or self.roots
            self._cache.hand_back(np.stack(list(map(self._columns, lanes)), 1))
            if self._recurrence:
                snapshots = [next(s for s in lane.held.snapshots if s.length == len(lane)) for lane in lanes]
                self._recurrence.hand_back(snapshots, self.prompt.width + len(lanes[0]) - lanes[0].start)
        if self._capture:
            self._capture.end()

    def is_read(self, lane: Lane) -> bool:
        return len(lane) in lane.ends

    def logits(self, lanes: Sequence[Lane]) -> Tensor:
        """The head is run only for those that are asked for."""
        ends: list[Any] = [lane.ends[len(lane)] for lane in lanes]
        if missing := [end for end in dict.fromkeys(ends) if end.logits is None]:
            found = self._split.logits(torch.stack([end.state for end in missing]))
            for end, logits in zip(missing, found, strict=True):
                end.logits = logits
        return super().logits(lanes)

    def _is_whole(self, lane: Lane) -> bool:
        return lane.read == len(lane) == lane.held.serving(len(lane), lane.held.is_long, self._cache.tracks)

    def _columns(self, lane: Lane) -> np.ndarray:
        """[tracks, T]: a lane's slots, with its prompt's padding where that was."""
        is_real = np.append(self._is_real[lane.row], np.ones(len(lane) - lane.start, bool))
        slots = np.full((len(self._cache.tracks), len(is_real)), NONE)
        slots[:, is_real] = lane.held.slots[:, : len(lane)]
        return slots

    def _advance(self, lanes: list[Lane]) -> None:
        self._check_room(lanes)
        if self._cache is None:
            self._start(lanes)
        for is_long in (False, True):
            if alike := [lane for lane in lanes if self._is_long(lane) == is_long and not self.is_read(lane)]:
                self._pass(alike, is_long)

    def _pass(self, lanes: list[Lane], is_long: bool) -> None:
        """Nothing here waits for the device."""
        plan = PassPlan(lanes, self.live, self._cache, is_long, self._recurrence.empty if self._recurrence else None)
        is_usual = plan.size == len(plan.spans)
        capture = self._capture if self._capture and self._capture.takes(plan.size, is_usual) else None
        layout = Layout(plan, self._cache, len(self.roots) if capture else None, self._threshold if is_long else None)
        ids, *others = tree_map_only(np.ndarray, self._sent, layout.arrays)
        given = self._content(layout.arrays[2], ids), *others
        if self._recurrence:
            self._recurrence.ready(plan.runs, self._cache)
        step = partial(self._split.step, layout.spans, is_usual)
        parts = [part for track in self._cache.tracks for part in track.parts.values()]
        with without_cudnn(self.device):
            states = capture.run(step, given, parts, is_usual) if capture else step(given)
        end = 0
        for lane, positions, _ in plan.spans:
            end += len(positions)
            if positions.stop == len(lane):
                lane.remember(End(states[end - 1]))

    def _sent(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.device, non_blocking=self.device.type == "cuda")

    def _content(self, rows: Any, ids: Tensor) -> dict[str, Any]:
        """For packed `ids` [1, T]."""
        return {name: tensor.transpose(0, 1) for name, tensor in super()._content(rows, ids.T).items()}

    def _start(self, asked: list[Lane]) -> None:
        source, output = self._given or self._borrowed(), None
        if source is None:
            source, trunk = new_cache(self.model), self.model.get_submodule(trunk_path(self.model))
            inputs = self.prompt.inputs() | {str(cache_argument(self.model)): source}
            output = trunk(**inputs, use_cache=True, return_dict=True)
        self._cache = SlotCache(source, attention_windows(self.model), self.ahead, self._capture)
        # Not before the prefill: a quantised layer repacks itself on its first pass, and a twin would do so again.
        build = partial(SplitModel, self.model, self._capture)
        self._split = self._capture.split_model(self.model, build) if self._capture else build()
        self._split.use(self._cache)
        self._recurrence = Recurrence(self._split.whole, source) if self._is_hybrid else None
        ends = None if output is None else self._split.states_of(output)[:, -1].clone()
        held = list(map(self._held_by, self.roots))
        for lane in list(self.live):
            root = self.roots[lane.row]
            lane.held, lane.read = held[lane.row], shared_length(lane.tokens, root.tokens)
            if ends is not None and lane.read == len(lane) == len(root):
                lane.remember(End(ends[lane.row]))
            elif lane in asked:
                lane.read = min(lane.read, len(lane) - 1)

    def _held_by(self, root: Lane) -> Held:
        """A prompt's last column is in the last adopted slot."""
        back = np.flatnonzero(self._is_real[root.row]) + 1 - self.prompt.width
        slots = np.stack([(back + track.adopted).clip(NONE) for track in self._cache.tracks])
        snapshots = (self._recurrence.of_prompt(root.row, len(root)),) if self._recurrence else ()
        return Held(slots, self._is_long(root), snapshots)

    def _borrowed(self) -> Any:
        lent = self.lender and self.lender()
        if lent is None or self._threshold or lent.get_seq_length() < self.prompt.width:
            return None
        cache = new_cache(self.model)
        for index, layer in enumerate(lent.layers):
            cache.update(layer.keys[:, :, : self.prompt.width], layer.values[:, :, : self.prompt.width], index)
        return cache

    def _is_long(self, lane: Lane) -> bool:
        """Longrope changes its frequencies when the longest row of a batch passes a threshold."""
        padded = len(lane) + max(self._lengths) - self._lengths[lane.row] if self._threshold else 0
        return padded > (self._threshold or 0)
