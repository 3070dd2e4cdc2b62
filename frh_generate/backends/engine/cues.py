"""The reader's cues, answered from the log-probabilities of chosen tokens."""

from collections import ChainMap
from collections.abc import Sequence

import torch
from torch import Tensor

from ...head.head import Head
from ...steering.lanes import Lane
from ...steering.subjects.cues import Cues
from .client import Draw, Engine, together
from .features import Features
from .lanes import EngineLanes

_LISTED = 4  # tokens of a member that the model lists


class EngineCues(Cues):
    def __init__(self, engine: Engine, features: Features, head: Head) -> None:
        tokens = head.vocabulary.tokens
        super().__init__(
            lambda prompt: EngineLanes(engine, prompt, tokens, len(tokens.data), Draw(), _LISTED + 1), head
        )
        self._engine, self._known = engine, features

    def afresh(self) -> Cues:
        return self

    def scores(self, asked: Sequence[tuple[Lane, str, Tensor]]) -> list[float]:
        frames, lanes = [frame for _, _, frame in asked], self._named([(lane, word) for lane, word, _ in asked])
        for frame in frames:  # once, and not in each thread
            self._known.mix(frame)
        runs: dict[object, list[int]] = {}  # those that are asked in turn, so that the engine reads a sentence once
        for number, (shown, _, _) in enumerate(asked):
            runs.setdefault(number if self._engine.shares_cache else shown, []).append(number)
        found = together(lambda run: {n: self._known.along(lanes[n].tokens, frames[n]) for n in run}, runs.values())
        return list(map(ChainMap(*found).__getitem__, range(len(asked))))

    def listed(self, subject: str) -> Tensor:
        (feature,) = self._features(self._listing(subject).begin())
        return self.head.dots(feature[None])[:, 0].log_softmax(0)

    def _features(self, lanes: list[Lane]) -> Tensor:
        return torch.stack([self._known.whole(lane.tokens) for lane in lanes])

    def _logits(self, lanes: list[Lane], tokens: list[int]) -> Tensor:
        return torch.tensor(together(lambda lane: self._engine.logits(lane.tokens, tokens), lanes))
