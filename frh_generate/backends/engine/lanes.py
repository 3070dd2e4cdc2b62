"""Lanes over an engine. A round trip for each token would be slow, so the engine writes ahead and we read along."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...errors import ConceptError, EngineError
from ...head.tokens import Tokens
from ...steering.lanes import Lane, Lanes
from .client import Draw, Engine, Step, together

# Tokens that are asked for at a time. A lane that has left what the engine wrote tends to leave it again.
_RUN, _AFRESH = 16, 4
_KEPT = 8  # runs that a lane can go back into


class _Run(NamedTuple):
    """What the engine wrote after a prompt."""

    text: list[int]  # the prompt, and the tokens of the steps
    steps: list[Step]

    def step_after(self, tokens: list[int]) -> Step | None:
        place = len(tokens) - len(self.text) + len(self.steps)
        return self.steps[place] if 0 <= place < len(self.steps) and tokens == self.text[: len(tokens)] else None


class EngineLanes(Lanes):
    """For one prompt, and up to `limit` new tokens. `watch` is called before each request, and may raise."""

    share_passes = False

    def __init__(
        self,
        engine: Engine,
        prompt: list[int],
        tokens: Tokens,
        width: int,
        draw: Draw,
        limit: int,
        watch: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__([prompt])
        self._engine, self._draw, self._limit, self._watch, self.room = engine, draw, limit, watch, engine.context - 1
        self._unlisted = torch.zeros(width)
        self._unlisted[[*tokens.added, *range(len(tokens.data), width)]] = -math.inf

    def read(self, lanes: Sequence[Lane]) -> None:
        """The engine's prefix cache shares what lanes have in common."""

    def logits(self, lanes: Sequence[Lane]) -> Tensor:
        """The tokens that the engine didn't list share the probability that is left, unless it listed only its own."""
        if unread := [lane for lane in dict.fromkeys(lanes) if self.step(lane) is None]:
            self._watch()
            together(self._write, unread)
        logits = self._unlisted.repeat(len(lanes), 1)
        for row, lane in zip(logits, lanes, strict=True):
            step = self.step(lane)
            assert step
            row += (
                math.log(max(1 - sum(map(math.exp, step.top.values())), 1e-6) / len(row))
                if len(step.top) > 1
                else -math.inf
            )
            row[list(step.top)] = torch.tensor(list(step.top.values()))
        return logits

    def step(self, lane: Lane) -> Step | None:
        """What the engine wrote after a lane, if it has been asked."""
        return next(filter(None, (run.step_after(lane.tokens) for run in lane.held or ())), None)

    def _write(self, lane: Lane) -> None:
        runs, written = lane.held or (), len(lane) - lane.start
        count = _AFRESH if written else _RUN
        if runs and runs[0].text == lane.tokens:
            count = min(2 * len(runs[0].steps), _RUN)
        count = max(min(count, self._limit - written, self._engine.context - len(lane)), 1)
        draw = self._draw._replace(seed=(self._draw.seed + written) % 2**31)
        if not (steps := self._engine.write(lane.tokens, count, draw)):
            raise EngineError("The engine wrote no token.")
        lane.held = _Run(lane.tokens + [step.token for step in steps], steps), *runs[: _KEPT - 1]

    def _read(self, lanes: list[Lane]) -> list[list[Tensor]]:
        raise ConceptError("An engine shows no hidden states, so it can't steer toward a frame that has no words.")
