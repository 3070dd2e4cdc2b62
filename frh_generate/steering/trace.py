"""A record of why each token was chosen."""

import math
from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ..head.vocabulary import Vocabulary
from ..io.heat_map import HeatMap, HeatText
from .base import Decision, is_allowed

if TYPE_CHECKING:
    import pandas

_PARTS = ("hint", "family", "frames")


@dataclass(frozen=True)
class Candidate:
    token: int
    text: str
    logprob: float  # after penalties, before guidance
    frame_score: float  # what the lookahead found, in the rule's own units
    adjustment: float  # all that guidance added to its score, in nats
    # The default rule's parts of that. The rest comes from pushing the concept's own words, and from being looked at.
    hint: float = 0.0
    family: float = 0.0  # against an avoided term's words, their kinds and their neighbours
    frames: float = 0.0  # from the lookahead, above the worst candidate


@dataclass(frozen=True)
class Step:
    """One generated token. Under sampling, the winner may be none of the candidates."""

    token: int
    text: str
    candidates: tuple[Candidate, ...]


class _TraceView(HeatMap):
    _title = "Guided generation"
    _legend = (
        "Point at a token for its candidates: their log-probabilities, frame scores and adjustments. "
        "In brackets are the parts of an adjustment that came from the hint, the family and the frames."
    )

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each candidate of each step."""
        import pandas

        rows = [
            (sequence, number, candidate.token == step.token, *astuple(candidate))
            for sequence, steps in enumerate(self._sequences())
            for number, step in enumerate(steps)
            for candidate in step.candidates
        ]
        return pandas.DataFrame(rows, columns=["sequence", "step", "chosen", *(f.name for f in fields(Candidate))])

    def _heat(self) -> tuple[list[str], Iterable[HeatText]]:
        return ["adjustment", "frame score", "log-probability", *_PARTS], map(_heat_text, self._sequences())

    def _sequences(self) -> Iterable[list[Step]]:
        raise NotImplementedError


class Steps(list[Step], _TraceView):
    """The steps of one sequence."""

    def _sequences(self) -> Iterable[list[Step]]:
        return [self]


class Trace(list[Steps], _TraceView):
    """An entry for each sequence generated."""

    def _sequences(self) -> Iterable[list[Step]]:
        return self


def _heat_text(steps: list[Step]) -> HeatText:
    values, notes = [], []
    for step in steps:
        winner = next((entry for entry in step.candidates if entry.token == step.token), None)
        figures = [getattr(winner, name, 0.0) for name in ("adjustment", "frame_score", "logprob", *_PARTS)]
        values.append([figure if math.isfinite(figure) else 0.0 for figure in figures])
        notes.append([(f"{'✓ ' * (c is winner)}{c.text!r}", _figures(c)) for c in step.candidates])
    return HeatText([step.text for step in steps], values, notes)


def _figures(c: Candidate) -> str:
    return (
        f"{c.logprob:.2f}  {c.frame_score:+.2f}  {c.adjustment:+.2f}  ({c.hint:+.1f} {c.family:+.1f} {c.frames:+.1f})"
    )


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
        parts = logprobs.new_zeros(*tokens.shape, len(_PARTS)) if decision.parts is None else decision.parts
        self._steps.append((allowed, tokens, logprobs, decision.frame_scores, adjustments, *parts.unbind(2)))

    def rows(self, generated: Tensor, lengths: list[int]) -> list[Steps]:
        """The steps of each row of `generated`, without the padding after its end."""
        columns = [torch.stack(column, 1).tolist() for column in zip(*self._steps, strict=True)]
        rows = []
        for row, (tokens, length) in enumerate(zip(generated.tolist(), lengths, strict=True)):
            candidates = map(self._candidates, *(column[row] for column in columns))
            rows.append(Steps(map(Step, tokens, self._vocabulary.pieces(tokens[:length]), candidates)))
        return rows

    def _candidates(self, *columns: list) -> tuple[Candidate, ...]:
        entries = (entry for allowed, *entry in zip(*columns, strict=True) if allowed)
        return tuple(Candidate(token, self._text(token), *figures) for token, *figures in entries)

    def _text(self, token: int) -> str:
        return self._vocabulary.tokens.read(token).decode(errors="replace")
