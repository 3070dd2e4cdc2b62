"""What the search asks of a rule: scores for the next token. A rule never calls the model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..concepts.concept import Concept
from ..head.head import Head

RULED_OUT = -1e8  # a score under this is a ban: some processors use a large number, and not -inf
_BANNED = 1e4  # the same, in nats below the best token


def is_allowed(scores: Tensor, best: Tensor) -> Tensor:
    return scores > best - _BANNED


@dataclass(frozen=True)
class Setting:
    head: Head
    k: int
    strength: float
    width: int  # of the scores
    device: torch.device
    ends: frozenset[int]  # the tokens that end a text in this call
    room: float = torch.inf  # the most tokens that the model can read

    @cached_property
    def end(self) -> int:
        """The token with which we end a text, or fill the rest of one that can't end."""
        tokens = self.head.vocabulary.tokens
        fillers = tokens.special if tokens.pad is None else {tokens.pad}
        return min(self.ends & tokens.special or self.ends or fillers or {0})

    @cached_property
    def control(self) -> Tensor:
        """[V] bool: the end tokens, and those that the tokenizer didn't learn."""
        return self.marked(self.head.vocabulary.tokens.added | self.ends)

    def marked(self, tokens: Iterable[int]) -> Tensor:
        """[V] bool."""
        known = torch.tensor([token for token in tokens if 0 <= token < self.width], dtype=torch.long)
        return torch.zeros(self.width, dtype=torch.bool).index_fill_(0, known, True).to(self.device)

    def wide(self, values: Tensor) -> Tensor:
        """A value for each token of the vocabulary, as one for each of the head's rows."""
        return torch.nn.functional.pad(values, (0, self.width - values.shape[-1])).to(self.device)

    def tensor(self, values: Sequence[Any]) -> Tensor:
        """On the device, without waiting for it."""
        return torch.tensor(values).to(self.device, non_blocking=self.device.type == "cuda")

    def unit_features(self, states: Tensor) -> Tensor:
        return torch.nn.functional.normalize(self.head.whitening.features(states), dim=-1).to(self.device)


class Hinted(NamedTuple):
    """The model's logits [rows, V] before any penalty, for the rows of a batch that read a hint."""

    rows: list[int]
    plain: Tensor
    hinted: Tensor


class Adjusted(NamedTuple):
    scores: Tensor  # [B, V]
    hint: Tensor | None = None  # [B, V]: the nats of the change that came from the hint


class Writer(ABC):
    """A rule over a batch. A sequence's state is replaced and never changed, and is None where it is unguided."""

    is_guarded = True  # it keeps the bans, and leaves reasoning, tool calls and control tokens to the model

    def __init__(self, setting: Setting) -> None:
        self.setting = setting

    def start(self, concept: Concept, prompt: Sequence[int]) -> Any:
        """The state of a sequence before its first new token."""
        return concept

    def advance(self, state: Any, token: int) -> Any:
        return state

    def adjust(self, states: list[Any], scores: Tensor, hinted: Hinted | None) -> Adjusted:
        """`scores` [B, V] are logits or log-probabilities after penalties. They must not be changed."""
        return Adjusted(scores)

    @abstractmethod
    def reranks(self, state: Any) -> bool:
        """Whether `rerank` could change the next token."""

    @abstractmethod
    def rerank(self, states: list[Any], scores: Tensor, candidates: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The scores, and the frame scores [B, k] of the k best tokens, from the `hidden` states [B, k, d] after."""

    def guarded(self, scores: Tensor, guided: Tensor) -> Tensor:
        """`guided`, unless the model wants a control token. Each stays as close to the best token as it was."""
        if not self.is_guarded or guided is scores:
            return guided
        control = self.setting.control
        before, after = (s.masked_fill(control, -torch.inf).amax(1, True) for s in (scores, guided))
        kept_up = torch.maximum(guided, scores + (after - before).nan_to_num(0, 0, 0))
        kept = torch.where(scores.amax(1, keepdim=True) > before, scores, torch.where(control, kept_up, guided))
        return kept.masked_fill_(guided.isneginf(), -torch.inf)
