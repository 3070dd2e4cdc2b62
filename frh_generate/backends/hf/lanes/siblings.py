"""Lanes side by side in one cache and one pass. A lane is a list of slots, so forking or going back copies nothing."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from os.path import commonprefix
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ....steering.lanes import End, Lane
from ..model.families import attention_windows, cache_argument, new_cache
from ..model.prompt import Prompt
from ..model.unwrapping import Model
from ..tuning.capture import Capture
from .base import ModelLanes
from .layout import Held, Layout, Share
from .slots import NONE, SlotCache
from .trunk import SplitModel, check_trunk, trunk_path

_CHUNK = 256  # tokens of one row in a pass, whose mask has a line for each
_FREE = 32  # tokens that a pass can waste on padding or on repeats before a second pass would be faster


class SiblingLanes(ModelLanes):
    """It reads nothing until it is asked. Then it takes over a cache of the prompts, copies one, or fills its own."""

    lender: Callable[[], Any] | None = None  # gives another loop's cache of the prompts, while that lives
    ahead = 0  # slots that a captured call will need in a row, beyond its prompt

    def __init__(self, model: Model, prompt: Prompt, capture: Capture | None = None) -> None:
        super().__init__(model, prompt)
        check_trunk(model)
        self._capture = None if self._threshold else capture  # longrope waits for the device in each pass
        self._given: Any = None
        self._cache: Any = None
        self._is_real = np.array(prompt.is_real())

    def adopt(self, cache: Any, logits: Tensor) -> None:
        """Continue from a `DynamicCache` that holds the prompts, and gave `logits` [B, V]."""
        self._given = cache
        for root, own in zip(self._roots, logits, strict=True):
            root.remember(End(None, own))

    def close(self, lanes: list[Lane] | None, hands_back: bool) -> None:
        """With `hands_back`, leave the adopted cache with `lanes`, one of each row, or else with the prompts alone."""
        if hands_back:
            self._refresh([lane for lane in lanes or () if len(lane) > lane.start and not self._is_whole(lane)])
        if hands_back and self._cache is not None:
            self._cache.hand_back(np.stack(list(map(self._columns, lanes or self._roots)), 1))
        if self._capture:
            self._capture.end()

    def _is_whole(self, lane: Lane) -> bool:
        return lane.read == len(lane) and lane.held.serves(len(lane), lane.held.is_long, self._cache.tracks)

    def _columns(self, lane: Lane) -> np.ndarray:
        """[tracks, T]: a lane's slots, with its prompt's padding where that was."""
        is_real = np.append(self._is_real[lane.row], np.ones(len(lane) - lane.start, bool))
        slots = np.full((len(self._cache.tracks), len(is_real)), NONE)
        slots[:, is_real] = (lane if len(lane) > lane.start else self._roots[lane.row]).held.slots[:, : len(lane)]
        return slots

    def _head(self, states: Tensor) -> Tensor:
        return self._split.logits(states)

    def _read(self, lanes: list[Lane]) -> list[list[Tensor]]:
        self._check_room(lanes)
        if self._cache is None:
            self._start(lanes)
        for lane in lanes:
            if lane.read and not lane.held.serves(lane.read, self._is_long(lane), self._cache.tracks):
                lane.read = 0
        found: dict[Lane, list[Tensor]] = {lane: [] for lane in lanes}
        self._read_common_starts(found)
        self._finish(found)
        return list(found.values())

    def _start(self, asked: list[Lane]) -> None:
        cache, output = self._given or self._borrowed(), None
        if cache is None:
            cache, trunk = new_cache(self.model), self.model.get_submodule(trunk_path(self.model))
            output = trunk(
                **self.prompt.inputs(), **{str(cache_argument(self.model)): cache}, use_cache=True, return_dict=True
            )
        self._cache = SlotCache(cache, attention_windows(self.model), self.ahead, self._capture)
        # Not before the prefill: a quantised layer repacks itself on its first pass, and a twin would do so again.
        build = partial(SplitModel, self.model, self._capture)
        self._split = self._capture.split_model(self.model, build) if self._capture else build()
        ends = None if output is None else self._split.states_of(output)[:, -1].clone()
        held = [
            Held.of_prompt(self._is_real[root.row], self._is_long(root), self._cache.tracks) for root in self._roots
        ]
        for lane in list(self.live):
            root = self._roots[lane.row]
            lane.held, lane.read = held[lane.row], len(commonprefix([lane.tokens, root.tokens]))
            if lane in asked and ends is not None and lane.read == len(lane) == len(root):
                lane.remember(End(ends[lane.row]))
            elif lane in asked:
                lane.unread()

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
        return (
            self._threshold is not None and len(lane) + max(self._lengths) - self._lengths[lane.row] > self._threshold
        )

    def _read_common_starts(self, found: dict[Lane, list[Tensor]]) -> None:
        """Where forks have much to read, one of them reads what they have in common."""
        groups = defaultdict(list)
        for lane in found:
            if len(lane) - lane.read > _FREE // 4:
                groups[lane.row, self._is_long(lane)].append(lane)
        for (_, is_long), group in groups.items():
            first = max(group, key=lambda lane: lane.read)
            count = len(commonprefix([lane.tokens[:-1] for lane in group])) - first.read
            if count * (len(group) - 1) > _FREE // 4:
                common = first.copy().rewind(len(first) - first.read - count)
                shared: dict[Lane, list[Tensor]] = {common: []}
                self._finish(shared, is_long)
                for lane in group:
                    lane.read, lane.held, found[lane] = common.read, common.held, list(shared[common])

    def _finish(self, found: dict[Lane, list[Tensor]], is_long: bool | None = None) -> None:
        while waiting := [lane for lane in found if lane.read < len(lane)]:
            mode = self._is_long(waiting[0]) if is_long is None else is_long
            shares = _next_pass([lane for lane in waiting if is_long is not None or self._is_long(lane) == mode])
            layout = Layout(shares, self.live, self._cache, self._batch(shares), self._threshold, mode)
            states = self._pass(layout)
            for (lane, count), (row, column), held in zip(shares, layout.places, layout.held, strict=True):
                lane.read, lane.held = lane.read + count, held
                found[lane].append(states[row, column : column + count])
                if lane.read == len(lane):
                    lane.remember(End(states[row, column + count - 1]))

    def _batch(self, shares: list[Share]) -> list[int]:
        """The rows of a pass. Leaving some out copies the others' cache, and would need a graph of its own."""
        rows, size = sorted({lane.row for lane, _ in shares}), len(self._roots)
        is_captured = self._capture and all(count == 1 for _, count in shares)
        return list(range(size)) if is_captured or 4 * len(rows) > 3 * size else rows

    def _pass(self, layout: Layout) -> Tensor:
        """[R, n, d]. A step of one token a lane never waits for the device, and is the pass that is captured."""
        send = partial(Tensor.to, device=self.device, non_blocking=self.device.type == "cuda")
        rows = send(torch.tensor(layout.rows)) if len(layout.rows) < len(self._roots) else None
        ids, positions, *others = (send(torch.from_numpy(array)) for array in layout.arrays)
        given = self._content(layout.rows, ids), positions, tuple(others[::2]), tuple(others[1::2])
        step = partial(self._split.step, self._cache, rows, layout.is_step)
        if not (self._capture and layout.is_step):
            return step(given)
        return self._capture.run(step, given, [part for track in self._cache.tracks for part in track.parts.values()])


def _next_pass(lanes: list[Lane]) -> list[Share]:
    """The tokens that each lane gets. Rows with much to read go first, if padding the others to them would be slow."""
    rows = defaultdict(list)
    for lane in lanes:
        rows[lane.row].append(lane)
    shares = {
        row: [Share(lane, min(len(lane) - lane.read, max(_CHUNK // len(own), 1))) for lane in own]
        for row, own in rows.items()
    }
    loads = {row: sum(count for _, count in own) for row, own in shares.items()}
    most = max(loads.values())
    is_uneven = most * len(loads) > 2 * sum(loads.values()) + _FREE
    return [share for row, own in shares.items() if not is_uneven or 2 * loads[row] > most for share in own]
