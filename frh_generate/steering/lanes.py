"""Lanes: texts that share their beginnings, and that can grow, fork and go back. A backend says how they are read."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor

_REMEMBERED = 8  # places in a lane to which it can go back with no pass of the model


@dataclass(eq=False)
class End:
    """What the model gave after a text. A backend may leave the logits to be worked out from the state."""

    state: Tensor | None  # [d]: what the head reads
    logits: Tensor | None = None  # [V]


class Lane:
    """One text. Changing it costs nothing, since the model reads it only when `Lanes` is asked for something."""

    def __init__(self, live: WeakSet["Lane"], row: int, prompt: Sequence[int]) -> None:
        self._live, self.row = live, row
        self.tokens, self.start = list(prompt), len(prompt)  # generated tokens begin at `start`
        self.ends: dict[int, End] = {}  # by the length of the text
        # The backend's record of the first `read` tokens. Forks share it, so it is replaced and never changed.
        self.read = 0
        self.held: Any = None
        live.add(self)

    def __len__(self) -> int:
        return len(self.tokens)

    def feed(self, tokens: Sequence[int]) -> "Lane":
        self.tokens += tokens
        return self

    def rewind(self, count: int) -> "Lane":
        """Take back the last `count` tokens."""
        del self.tokens[len(self) - count :]
        self.read, self.start = min(self.read, len(self)), min(self.start, len(self))
        self.ends = {length: end for length, end in self.ends.items() if length <= len(self)}
        return self

    def copy(self) -> "Lane":
        """A lane that goes on apart. What only it holds is freed with it."""
        return Lane(self._live, self.row, ()).keep(self)

    def fork(self, count: int) -> list["Lane"]:
        return [self.copy() for _ in range(count)]

    def keep(self, winner: "Lane") -> "Lane":
        """Become one of the forks, with all that the model has read of it."""
        self.tokens, self.start, self.ends = list(winner.tokens), winner.start, dict(winner.ends)
        self.read, self.held = winner.read, winner.held
        return self

    def under(self, prompt: Sequence[int]) -> "Lane":
        """A fork that has the same generated tokens after another prompt."""
        shared = len(commonprefix([self.tokens[: self.start], list(prompt)]))
        fork = self.copy().rewind(len(self) - shared).feed(prompt[shared:])
        fork.start = len(prompt)
        return fork.feed(self.tokens[self.start :])

    def unread(self) -> None:
        """Have the last token read again, for what the model gives after it."""
        self.read = min(self.read, len(self) - 1)

    def remember(self, end: End) -> None:
        self.ends[len(self)] = end
        if len(self.ends) > _REMEMBERED:
            del self.ends[min(self.ends)]


class Lanes(ABC):
    """A model, and a batch of prompts. Each method takes any lanes of any lengths, and reads them together."""

    room: float = math.inf  # the most tokens that the model can read
    share_passes = True  # so that a text's hinted copy, or another candidate, costs little beside it

    def __init__(self, prompts: list[list[int]]) -> None:
        """A prompt that is given as embeddings has negative numbers in place of tokens."""
        self.live: WeakSet[Lane] = WeakSet()
        self._roots = [Lane(self.live, row, prompt) for row, prompt in enumerate(prompts)]

    def begin(self) -> list[Lane]:
        """A new lane for each prompt."""
        return [root.copy() for root in self._roots]

    def read(self, lanes: Sequence[Lane]) -> None:
        """Have the model read each lane to its end, so that its forks share all of it."""
        self._refresh([lane for lane in lanes if len(lane) not in lane.ends])

    def logits(self, lanes: Sequence[Lane]) -> Tensor:
        """[n, V] in float32, for each lane's next token."""
        self.read(lanes)
        ends: list[Any] = [lane.ends[len(lane)] for lane in lanes]
        if missing := [end for end in dict.fromkeys(ends) if end.logits is None]:
            for end, logits in zip(missing, self._head(torch.stack([end.state for end in missing])), strict=True):
                end.logits = logits
        return torch.stack([end.logits.to(ends[0].logits.device) for end in ends]).float()

    def states(self, lanes: Sequence[Lane]) -> Tensor:
        """[n, d] in float32: what the head reads after each lane."""
        self._refresh([lane for lane in lanes if lane.ends.get(len(lane), End(None)).state is None])
        ends: list[Any] = [lane.ends[len(lane)] for lane in lanes]
        return torch.stack([end.state for end in ends]).float()

    def cue(self, lanes: Sequence[Lane], cues: Sequence[Sequence[int]]) -> list[Tensor]:
        """For each lane, the states [tokens, d] along a cue that follows it. The lane stays as it was."""
        self.read(lanes)
        forks = [lane.copy().feed(cue) for lane, cue in zip(lanes, cues, strict=True)]
        return [torch.cat(states)[-len(cue) :].float() for states, cue in zip(self._read(forks), cues, strict=True)]

    def _refresh(self, lanes: list[Lane]) -> None:
        for lane in lanes:
            lane.unread()
        if lanes:
            self._read(list(dict.fromkeys(lanes)))

    @abstractmethod
    def _read(self, lanes: list[Lane]) -> list[list[Tensor]]:
        """Read each lane from its `read` on, and have it remember its end. Returns the states read, in pieces."""

    def _head(self, states: Tensor) -> Tensor:
        """[n, d] to [n, V], for a backend that leaves the logits out."""
        raise NotImplementedError
