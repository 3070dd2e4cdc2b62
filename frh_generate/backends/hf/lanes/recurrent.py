"""A hybrid model's recurrent layers, in a packed pass.

Their state can't be masked or cropped. So a lane holds snapshots of it, and these layers alone take each lane's tokens
apart from the others'. A lane that goes back reads on from its latest snapshot, within the same pass.
"""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

_STATES = "conv_states", "recurrent_states"  # each is a cache layer's dict of tensors [B, ...]
_EVERY, _KEPT = 16, 4  # a lane keeps a snapshot for each so many tokens, and so many of them beside its first


@dataclass(eq=False)
class Snapshot:
    length: int  # of the text
    states: dict[int, Sequence[Tensor]] = field(default_factory=dict)  # by layer. A pass fills it, and none changes it.


class Run(NamedTuple):
    """One lane's tokens in a pass."""

    places: range
    before: Snapshot
    after: Snapshot


def kept(snapshots: tuple[Snapshot, ...], latest: Snapshot) -> tuple[Snapshot, ...]:
    """A lane's, once it has read on."""
    is_close = len(snapshots) > 1 and snapshots[-1].length - snapshots[-2].length < _EVERY
    earlier = snapshots[:-1] if is_close else snapshots
    return *earlier[:1], *earlier[1:][-_KEPT:], latest


def recurrent_layers(cache: Any) -> dict[int, Any]:
    return {index: layer for index, layer in enumerate(cache.layers) if hasattr(layer, _STATES[0])}


class Recurrence:
    def __init__(self, twin: nn.Module, source: Any) -> None:
        """`source` is the `DynamicCache` that has read the prompts."""
        self._source = source
        self._layers = {index: layer for index, layer in recurrent_layers(source).items() if _tensors(layer)}
        self._batches: list[list[Run]] = []
        self._ours: Any = None
        for module in twin.modules():
            index = vars(module).get("layer_idx")
            if index in self._layers and any(isinstance(child, nn.Conv1d) for child in module.children()):
                vars(module)["forward"] = partial(self._forward, index, module.forward)
        self.empty = Snapshot(
            0, {i: [torch.zeros_like(t[0]) for t in _tensors(layer)] for i, layer in self._layers.items()}
        )

    def of_prompt(self, row: int, length: int) -> Snapshot:
        return Snapshot(length, {index: [t[row] for t in _tensors(layer)] for index, layer in self._layers.items()})

    def ready(self, runs: Iterable[Run], ours: Any) -> None:
        """Runs of one length go together, after any that they go on from. `ours` is the cache that the trunk gets."""
        depths: dict[Snapshot, int] = defaultdict(int)
        batches = defaultdict(list)
        for run in runs:
            depths[run.after] = depths[run.before] + 1
            batches[depths[run.after], len(run.places)].append(run)
        self._batches, self._ours = [batches[key] for key in sorted(batches)], ours

    def hand_back(self, snapshots: list[Snapshot], length: int) -> None:
        """Leave the source as plain decoding would have."""
        for index in self._layers:
            self._source.layers[index] = layer = self._layer(index, snapshots)
            if hasattr(layer, "cumulative_length_linear"):
                layer.cumulative_length_linear.fill_(length)

    def _forward(self, index: int, forward: Callable[..., Tensor], *arguments: Any, **options: Any) -> Tensor:
        hidden = arguments[0] if arguments else options.pop("hidden_states")
        output = torch.zeros_like(hidden[0])
        for batch in self._batches:
            layer, cache = self._layer(index, [run.before for run in batch]), copy.copy(self._source)
            cache.layers = [layer] * len(cache.layers)
            places = torch.tensor([list(run.places) for run in batch]).to(hidden.device)
            others = [cache if value is self._ours else value for value in arguments[1:]]
            named = {name: cache if value is self._ours else value for name, value in options.items()}
            output[places] = forward(hidden[0][places], *others, **named).to(output)
            for row, run in enumerate(batch):  # a view would keep the whole batch's
                run.after.states[index] = [t[row].clone() if len(batch) > 1 else t[0] for t in _tensors(layer)]
        return output[None]

    def _layer(self, index: int, snapshots: list[Snapshot]) -> Any:
        """A cache layer with a row for each snapshot."""
        layer = copy.copy(self._layers[index])
        stacked = map(torch.stack, zip(*(snapshot.states[index] for snapshot in snapshots), strict=True))
        for name, value in vars(layer).items():
            if name in _STATES:
                setattr(layer, name, {key: None if state is None else next(stacked) for key, state in value.items()})
            elif isinstance(value, Tensor):
                setattr(layer, name, value.clone())
        return layer


def _tensors(layer: Any) -> list[Tensor]:
    states = (value for name, value in vars(layer).items() if name in _STATES)
    return [tensor for state in states for tensor in state.values() if tensor is not None]
