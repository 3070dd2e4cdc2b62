"""The reader's cues, answered from the log-probabilities of chosen tokens."""

from collections import ChainMap
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...head.head import Head
from ...steering.lanes import Lane
from ...steering.scheduler import Steps
from ...steering.subjects.cues import NAME, Cues
from .client import Draw, Engine, together
from .features import Features
from .lanes import EngineLanes


class EngineCues(Cues):
    """The engine is asked at once and waited for, since it does its own batching."""

    def __init__(self, engine: Engine, features: Features, head: Head) -> None:
        tokens = head.vocabulary.tokens
        lanes = EngineLanes(engine, tokens, len(tokens.data))
        super().__init__(lanes, head, lanes.open([], Draw(), NAME + 1))
        self._engine, self._known = engine, features

    def scores(self, asked: Sequence[tuple[Lane, str, Tensor]]) -> Steps[list[float]]:
        lanes = yield from self._cued([(lane, f"{word}:") for lane, word, _ in asked])
        frames = [frame for _, _, frame in asked]
        for frame in frames:  # once, and not in each thread
            self._known.mix(frame)
        runs: dict[object, list[int]] = {}  # those that are asked in turn, so that the engine reads a sentence once
        for number, (shown, _, _) in enumerate(asked):
            runs.setdefault(number if self._engine.shares_cache else shown, []).append(number)

        def answered(run: list[int]) -> dict[int, float]:
            return {n: self._known.along(lanes[n].tokens, frames[n]) for n in run}

        return list(map(ChainMap(*together(answered, runs.values())).__getitem__, range(len(asked))))

    def listed(self, begun: Lane) -> Steps[Tensor]:
        yield from self._read([begun])
        return self.head.dots(self._features([begun]))[:, 0].log_softmax(0)

    def _read(self, lanes: list[Lane]) -> Steps[None]:
        yield from ()

    def _features(self, lanes: list[Lane]) -> Tensor:
        return torch.stack([self._known.whole(lane.tokens) for lane in lanes])

    def _logits(self, lanes: list[Lane], tokens: list[int]) -> Tensor:
        each: Any = together if self._engine.shares_cache else map
        return torch.tensor(list(each(lambda lane: self._known.chosen(tuple(lane.tokens), tuple(tokens)), lanes)))
