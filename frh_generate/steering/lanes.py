"""Lanes: texts that share their beginnings, and that can grow, fork and go back. A backend says how they are read."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor

# Places to which a lane can go back with no pass of the model: about a long sentence, and a word without the head too.
_STATES_KEPT, _LOGITS_KEPT = 80, 8


@dataclass(eq=False)
class End:
    """What the model gave after a text. A backend may leave the logits to be worked out from the state."""

    state: Tensor | None  # [d]: what the head reads
    logits: Tensor | None = None  # [V]


def shared_length(first: list[int], second: list[int], known: int = 0) -> int:
    """How many tokens two texts begin with alike, if that is at least `known`."""
    most = min(len(first), len(second))
    if first[known:most] == second[known:most]:
        return most
    return next(place for place in range(known, most) if first[place] != second[place])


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

    def follow(self, generated: list[int]) -> "Lane":
        """Have these tokens after the prompt. It goes back only as far as it must."""
        kept = self.start + shared_length(self.tokens[self.start :], generated)
        if kept < len(self):
            del self.tokens[kept:]
            self.read = min(self.read, kept)
            self.ends = {length: end for length, end in self.ends.items() if length <= kept}
        return self.feed(generated[kept - self.start :])

    def fork(self) -> "Lane":
        """A lane that goes on apart. What only it holds is freed with it."""
        fork = self.beside(self.tokens)
        fork.start, fork.ends, fork.read, fork.held = self.start, dict(self.ends), self.read, self.held
        return fork

    def beside(self, prompt: Sequence[int]) -> "Lane":
        """Another text in the same row of the cache, where the backend shares all that their beginnings have alike."""
        return Lane(self._live, self.row, prompt)

    def remember(self, end: End) -> None:
        self.ends[len(self)] = end
        self.ends.pop(len(self) - _STATES_KEPT, None)
        if (older := self.ends.get(len(self) - _LOGITS_KEPT)) and older.state is not None:
            self.ends[len(self) - _LOGITS_KEPT] = End(older.state)


class Lanes(ABC):
    """A model, and a batch of prompts. Each method takes any lanes of any lengths, and reads them together."""

    room: float = math.inf  # the most tokens that the model can read
    share_passes = True  # so that a text's hinted copy, or another candidate, costs little beside it

    def __init__(self, prompts: list[list[int]]) -> None:
        """A prompt that is given as embeddings has negative numbers in place of tokens."""
        self.live: WeakSet[Lane] = WeakSet()
        self.roots = [Lane(self.live, row, prompt) for row, prompt in enumerate(prompts)]

    def is_read(self, lane: Lane) -> bool:
        """Whether its next token's logits take no pass."""
        end = lane.ends.get(len(lane))
        return end is not None and end.logits is not None

    def advance(self, lanes: Sequence[Lane]) -> None:
        """One pass, as a rule, over what is new in these lanes. One with much to read may take more."""
        unread = [lane for lane in dict.fromkeys(lanes) if not self.is_read(lane)]
        for lane in unread:
            lane.read = min(lane.read, len(lane) - 1)
        if unread:
            self._advance(unread)

    def read(self, lanes: Sequence[Lane]) -> None:
        while not all(map(self.is_read, lanes)):
            self.advance(lanes)

    def logits(self, lanes: Sequence[Lane]) -> Tensor:
        """[n, V] in float32, for the next token of lanes that are read."""
        ends: list[Any] = [lane.ends[len(lane)] for lane in lanes]
        return torch.stack([end.logits.to(ends[0].logits.device) for end in ends]).float()

    def list_more(self, lane: Lane, allowed: Tensor | None) -> None:  # noqa: B027
        """Before the logits of a lane whose own token may not do, for a backend that knows only the likeliest."""

    def states(self, lanes: Sequence[Lane]) -> Tensor:
        """[n, d] in float32: what the head reads after lanes that are read, and that have gone on from a prompt."""
        ends: list[Any] = [lane.ends[len(lane)] for lane in lanes]
        return torch.stack([end.state for end in ends]).float()

    @abstractmethod
    def _advance(self, lanes: list[Lane]) -> None:
        """Read on from each lane's `read`, and have those that reach their end remember it."""
