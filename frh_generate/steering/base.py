"""What the engine asks of a rule, and what it offers one."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from ..concepts.concept import Concept
from ..head.head import Head

LONGEST_CHAIN = 8  # tokens that a rule may look ahead along
_BANNED = 1e4  # nats below the best token: some processors ban with a large number, not with -inf


def is_allowed(scores: Tensor, best: Tensor) -> Tensor:
    return scores > best - _BANNED


class Reader(Protocol):
    """A backend's view of the texts. `generated` [B, t] follows the prompts. It may be shown only some steps."""

    def reorder(self, parents: Tensor) -> None: ...
    def next_logits(self, generated: Tensor) -> Tensor:
        """[B, V]: the model's own, after the text. In a step, it comes before any look at candidates."""


class Lookahead(Reader, Protocol):
    """`Look` describes the methods."""

    @property
    def device(self) -> torch.device: ...
    @property
    def room(self) -> float:
        """The most tokens that the model can read."""

    def prompt_tokens(self) -> list[list[int]]: ...
    def __call__(self, generated: Tensor, candidates: Tensor, needed: Tensor | None = None) -> Tensor: ...
    def along(self, generated: Tensor, chains: Tensor, needed: Tensor | None = None) -> Tensor: ...
    def logits(self, states: Tensor) -> Tensor: ...
    def logits_ahead(self, states: Tensor) -> Tensor: ...
    def next_state(self, generated: Tensor) -> Tensor: ...
    def beside(self, prompts: list[list[int]], most: int | None) -> Reader:
        """A view of the same model on other prompts, after which at `most` so many tokens will be generated."""


class Hinted(NamedTuple):
    rows: list[bool]  # those that read a hint
    plain: Tensor  # [B, V]: the model's log-probabilities, before any penalty
    hinted: Tensor  # [B, V]: the same after the hint


class Look(Protocol):
    """The model, as one step sees it. States are what its head would read, in float32."""

    def hinted(self, wanted: list[bool]) -> Hinted | None:
        """None if none of the wanted rows has a hint. It comes before a call of `states`."""

    def state(self) -> Tensor:
        """[B, d]: after the text, which has one generated token or more. It comes before a call of `states`."""

    def states(self, candidates: Tensor, needed: Tensor | None = None) -> Tensor:
        """[B, k] to [B, k, d]: after the text and each candidate. Those that aren't `needed` may be anything."""

    def along(self, chains: Tensor, needed: Tensor) -> Tensor:
        """[B, n] to [B, n, d]: after the text and each start of its chain. It follows a call of `states`."""

    def logits(self, states: Tensor) -> Tensor:
        """[n, d] to [n, V]."""

    def logits_ahead(self, states: Tensor) -> Tensor:
        """[B, k, d] to [B, k, V], for what the last call of `states` gave. The next step can then reuse them."""


class Decision(NamedTuple):
    scores: Tensor  # [B, V] after guidance
    candidates: Tensor  # [B, k]
    frame_scores: Tensor  # [B, k]
    states: list[Any]  # of the sequences, with what the rule noted for the token to come
    parts: Tensor | None = None  # [B, k, 3]: the nats that the hint, the family and the frames gave each candidate
    is_read: bool = False  # each row's best token is a candidate, and any that the lookahead has read are these


@dataclass(frozen=True)
class Setting:
    head: Head
    k: int
    strength: float
    width: int  # of the scores
    device: torch.device
    ends: frozenset[int]  # the tokens that end a text in this call
    is_traced: bool = False  # every candidate's frame score is wanted, also where it can't change the token
    takes_best: bool = False  # each row's best token is taken, and nothing reads the other scores

    def marked(self, tokens: Iterable[int]) -> Tensor:
        """[V] bool."""
        known = torch.tensor([token for token in tokens if 0 <= token < self.width], dtype=torch.long)
        return torch.zeros(self.width, dtype=torch.bool).index_fill_(0, known, True).to(self.device)

    def unit_features(self, states: Tensor) -> Tensor:
        return torch.nn.functional.normalize(self.head.whitening.features(states), dim=-1).to(self.device)


class Steering(ABC):
    """A rule over a batch. Each sequence has a state of its own, which is replaced and never changed."""

    reads_text = True  # if not, `advance` is never called, and no step waits for the device

    @abstractmethod
    def start(self, concept: Concept | None, prompt: Sequence[int]) -> Any:
        """The state of a sequence before its first new token. Without a concept, its scores are left alone."""

    def advance(self, state: Any, token: int) -> Any:
        return state

    @abstractmethod
    def decide(self, states: list[Any], scores: Tensor, look: Look, is_last: bool) -> Decision:
        """`scores` [B, V] are logits or log-probabilities after penalties. `is_last` says that no step follows."""
