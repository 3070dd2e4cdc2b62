"""A record of why each token was chosen."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..models.vocabulary import Vocabulary
from .rules.base import Decision, is_allowed


@dataclass(frozen=True)
class Candidate:
    token: int
    text: str
    logprob: float  # after penalties, before guidance
    frame_score: float  # what the lookahead found, in the rule's own units
    adjustment: float  # all that guidance added to its score, in nats


@dataclass(frozen=True)
class Step:
    """One generated token. Under sampling, the winner may be none of the candidates."""

    token: int
    text: str
    candidates: tuple[Candidate, ...]


class Recorder:
    """Keeps a call's decisions on the device until the call ends."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._steps: list[tuple[Tensor, ...]] = []

    def add(self, scores: Tensor, decision: Decision) -> None:
        tokens = decision.candidates
        logprobs = scores.log_softmax(1).gather(1, tokens)
        adjustments = decision.scores.gather(1, tokens) - scores.gather(1, tokens)
        allowed = is_allowed(logprobs, logprobs.new_zeros(()))
        self._steps.append((allowed, tokens, logprobs, decision.frame_scores, adjustments))

    def rows(self, generated: Tensor, lengths: list[int]) -> list[list[Step]]:
        """The steps of each row of `generated`, without the padding after its end."""
        columns = [torch.stack(column, 1).tolist() for column in zip(*self._steps, strict=True)]
        return [
            [self._step(token, *(column[row][t] for column in columns)) for t, token in enumerate(tokens[:length])]
            for row, (tokens, length) in enumerate(zip(generated.tolist(), lengths, strict=True))
        ]

    def _step(self, winner: int, *columns: list) -> Step:
        entries = (entry for allowed, *entry in zip(*columns, strict=True) if allowed)
        candidates = tuple(Candidate(token, self._text(token), *figures) for token, *figures in entries)
        return Step(winner, self._text(winner), candidates)

    def _text(self, token: int) -> str:
        return self._vocabulary.texts[token] if token < self._vocabulary.size else ""
