"""Lanes over an engine. A round trip for each token would be slow, so the engine writes ahead and we read along."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...errors import ConceptError, EngineError
from ...head.tokens import Tokens
from ...steering.lanes import Lane, Lanes
from .client import Draw, Engine, EngineToken, together

# Tokens that are asked for at a time. A lane that has left what the engine wrote tends to leave it again.
_RUN, _AFRESH = 16, 4
_KEPT = 8  # runs that a lane can go back into


class _Run(NamedTuple):
    """What the engine wrote after a prompt."""

    text: list[int]  # the prompt, and the tokens of the steps
    steps: list[EngineToken]

    def step_after(self, tokens: list[int]) -> EngineToken | None:
        place = len(tokens) - len(self.text) + len(self.steps)
        return self.steps[place] if 0 <= place < len(self.steps) and tokens == self.text[: len(tokens)] else None


class EngineLanes(Lanes):
    share_passes = False

    def __init__(self, engine: Engine, tokens: Tokens, width: int) -> None:
        super().__init__([])
        self._engine, self._tokens, self.room = engine, tokens, engine.context - 1
        self._rows: list[tuple[Draw, int]] = []
        self._unlisted = torch.zeros(width)
        self._unlisted[[*tokens.added, *range(len(tokens.data), width)]] = -math.inf

    def open(self, prompt: Sequence[int], draw: Draw, limit: int) -> Lane:
        """A new text, after which the engine draws up to `limit` tokens."""
        self._rows.append((draw, limit))
        return Lane(self.live, len(self._rows) - 1, prompt)

    def is_read(self, lane: Lane) -> bool:
        return self.step(lane) is not None

    def states(self, lanes: Sequence[Lane]) -> Tensor:
        raise ConceptError("An engine shows no hidden states, so it can't steer toward a frame that has no words.")

    def logits(self, lanes: Sequence[Lane]) -> Tensor:
        """The tokens that the engine didn't list share the probability that is left, unless it listed only its own."""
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

    def list_more(self, lane: Lane, allowed: Tensor | None) -> None:
        """If none that the engine listed is allowed, it is asked about those that are."""
        step = self.step(lane)
        assert step
        if len(step.top) == 1:
            step.top.update(self._engine.likeliest(lane.tokens))
        if allowed is not None and not allowed[list(step.top)].any():
            tokens = [own for own in allowed.nonzero()[:, 0].tolist() if "\ufffd" not in self._tokens.text(own)]
            if len(tokens := tokens[: self._engine.most_chosen]) > 1:
                logprobs = torch.tensor(self._engine.logits(lane.tokens, tokens)).log_softmax(0)
                step.top.update(zip(tokens, (logprobs + min(step.top.values())).tolist(), strict=True))

    def step(self, lane: Lane) -> EngineToken | None:
        """What the engine wrote after a lane, if it has been asked."""
        return next(filter(None, (run.step_after(lane.tokens) for run in lane.held or ())), None)

    def _advance(self, lanes: list[Lane]) -> None:
        """The engine's prefix cache shares what they have in common."""
        together(self._write, lanes)

    def _write(self, lane: Lane) -> None:
        draw, limit = self._rows[lane.row]
        runs, written = lane.held or (), len(lane) - lane.start
        count = _AFRESH if written else _RUN
        if runs and runs[0].text == lane.tokens:
            count = min(2 * len(runs[0].steps), _RUN)
        count = max(min(count, limit - written, self._engine.context - len(lane)), 1)
        draw = draw._replace(seed=(draw.seed + written) % 2**31)
        if not (steps := self._engine.write(lane.tokens, count, draw)):
            raise EngineError("The engine wrote no token.")
        while len(steps) > 1 and self._tokens.text(*(step.token for step in steps[-4:])).endswith("\ufffd"):
            steps.pop()  # llama.cpp can't begin a run inside a character
        lane.held = _Run(lane.tokens + [step.token for step in steps], steps), *runs[: _KEPT - 1]
