"""A record of why each token was chosen, and of what was taken back."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from itertools import chain, repeat
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ..head.vocabulary import Vocabulary
from ..io.heat_map import HeatMap, HeatText
from .reasons import sentence
from .writer import Adjusted, Setting, is_allowed

if TYPE_CHECKING:
    import pandas

_PARTS = ("hint", "family", "frames")
_WITHOUT_TERM = {
    "gave up": "nothing acceptable was found",
    "missing": "it lacked {}",
    "unfinished": "the token limit cut it off",
}


@dataclass(frozen=True)
class Candidate:
    token: int
    text: str
    logprob: float  # after penalties, before guidance
    frame_score: float  # how the state after it lies to the concept's frame, in the rule's own units
    adjustment: float  # all that guidance added to its score, in nats
    # Parts of that. The rest comes from pushing the concept's own words, and from the penalty on repeats.
    hint: float = 0.0
    family: float = 0.0  # against a discouraged word that was taken back
    frames: float = 0.0  # from reranking


@dataclass(frozen=True)
class TakenBack:
    text: str  # all that was written, and then removed
    found: str  # the part of it that a check refused, or the required words that it lacked
    term: str  # the name of the rule that refused it
    # "word", "pattern", "misspelling", "alias", "member", "topic", "echo", "request" or "drift"; or see `_WITHOUT_TERM`
    reason: str

    def __str__(self) -> str:
        if self.reason in ("request", "drift"):
            return (
                f"{self.term} refused {'the request' if self.reason == 'request' else f'the drift to {self.found!r}'}"
            )
        if self.term:
            return f"{self.term} refused the {self.reason} {self.found!r}"
        return _WITHOUT_TERM[self.reason].format(self.found)


@dataclass(frozen=True)
class Step:
    """One generated token. Under sampling, the winner may be none of the candidates."""

    token: int
    text: str
    candidates: tuple[Candidate, ...]
    taken_back: tuple[TakenBack, ...] = ()  # what was written in this place before, in order


class _TraceView(HeatMap):
    _title = "Guided generation"
    _legend = (
        "Point at a token for its candidates. The hint, the family and the frames are parts of the adjustment. "
        "Text that is struck out was taken back: point at it for the reason."
    )
    _columns = "candidate", "log-prob", "frame", "adjustment", *_PARTS

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each candidate of each step."""
        import pandas

        rows = [
            (sequence, number, candidate.token == step.token, *astuple(candidate), "; ".join(map(str, step.taken_back)))
            for sequence, steps in enumerate(self._sequences())
            for number, step in enumerate(steps)
            for candidate in step.candidates
        ]
        names = ["sequence", "step", "chosen", *(field.name for field in fields(Candidate)), "taken_back"]
        return pandas.DataFrame(rows, columns=names)

    def _heat(self) -> tuple[list[str], Iterable[HeatText]]:
        return ["adjustment", "frame score", "log-probability", *_PARTS], map(_heat_text, self._sequences())

    def _sequences(self) -> Iterable["Steps"]:
        raise NotImplementedError


class Steps(list[Step], _TraceView):
    """The steps of one sequence."""

    missing: tuple[str, ...] = ()  # the required words that it lacks
    prompt = concept = model = ""

    def _sequences(self) -> Iterable["Steps"]:
        return [self]


class Trace(list[Steps], _TraceView):
    """An entry for each sequence generated."""

    def _sequences(self) -> Iterable[Steps]:
        return self


def _heat_text(steps: Steps) -> HeatText:
    values, notes = [], []
    for step in steps:
        winner = next((entry for entry in step.candidates if entry.token == step.token), None)
        figures = [getattr(winner, name, 0.0) for name in ("adjustment", "frame_score", "logprob", *_PARTS)]
        values.append([figure if math.isfinite(figure) else 0.0 for figure in figures])
        notes.append([(f"{'✓ ' * (c is winner)}{c.text!r}", *_figures(c)) for c in step.candidates])
    struck = {
        place: [(own.text, sentence(own.reason, own.found, own.term)) for own in step.taken_back]
        for place, step in enumerate(steps)
    }
    about = {"Model": steps.model, "Concept": steps.concept, "Prompt": steps.prompt}
    caption = [f"{name}: {text}" for name, text in about.items() if text]
    return HeatText([step.text for step in steps], values, notes, struck, caption)


def _figures(c: Candidate) -> list[str]:
    return [f"{figure:+.2f}" for figure in (c.logprob, c.frame_score, c.adjustment, c.hint, c.family, c.frames)]


def candidates_of(
    setting: Setting,
    tokens: Tensor,
    frame_scores: Tensor,
    scores: Tensor,
    adjusted: Adjusted,
    refused: Tensor,
    guided: Tensor,
) -> list[tuple[Candidate, ...]]:
    """Each row's candidates `tokens` [B, k], from its scores [B, V] at each stage of a step."""
    stages = scores, adjusted.scores, refused, guided, adjusted.hint
    plain, leaned, kept, final, hint = (
        torch.zeros_like(frame_scores) if stage is None else stage.gather(1, tokens) for stage in stages
    )
    logprobs, is_kept = scores.log_softmax(1).gather(1, tokens), is_allowed(kept, kept[:, :1])
    parts = torch.stack([hint, kept - leaned, final - kept], 2).where((final != plain)[:, :, None], 0)
    figures = torch.cat([torch.stack([logprobs, frame_scores, final - plain], 2), parts], 2).tolist()
    text = setting.head.vocabulary.tokens.text
    return [
        tuple(Candidate(token, text(token), *figures) for token, figures, counts in zip(*row, strict=True) if counts)
        for row in zip(tokens.tolist(), figures, is_kept.tolist(), strict=True)
    ]


def steps_of(
    tokens: list[int],
    vocabulary: Vocabulary,
    candidates: list[tuple[Candidate, ...]],
    taken_back: list[tuple[int, TakenBack]],
    prompt: Sequence[int] = (),
    concept: str = "",
    model: str = "",
) -> Steps:
    """`candidates` and `taken_back` go by position. A token of the fallback has no candidates."""
    rows = zip(tokens, vocabulary.pieces(tokens), chain(candidates, repeat(())), strict=False)
    steps = Steps(
        Step(token, text, tried, tuple(taken for place, taken in taken_back if place == position))
        for position, (token, text, tried) in enumerate(rows)
    )
    table = vocabulary.tokens
    steps.prompt = table.text(*(token for token in prompt if token >= 0 and token not in table.special)).strip()
    steps.concept, steps.model = concept, model
    return steps
