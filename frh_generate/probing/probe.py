"""Scoring texts against chosen concepts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ..concepts.builder import Builder
from ..concepts.concept import Concept
from ..errors import ConceptError
from ..io.heat_map import HeatMap, HeatText
from .reader import Reader
from .scores import token_scores

_PEAK_TOKENS = 3
_NOTES = 5


@dataclass(frozen=True, eq=False)
class Probe(HeatMap):
    """The correlations of texts with concepts (Eq. 21). A token's score is of what the model expects after it."""

    concepts: tuple[str, ...]
    scores: Tensor  # [texts, concepts]: the mean over a text's tokens
    peaks: Tensor  # [texts, concepts]: the mean over its three highest, which a long text doesn't dilute
    tokens: list[list[str]] = field(repr=False)
    token_scores: list[Tensor] = field(repr=False)  # [tokens, concepts] for each text

    def _heat(self) -> tuple[list[str], Iterable[HeatText]]:
        def notes(scores: list[float]) -> list[tuple[str, str]]:
            best = sorted(zip(self.concepts, scores, strict=True), key=lambda pair: -pair[1])[:_NOTES]
            return [(name, f"{score:+.3f}") for name, score in best]

        rows = zip(self.tokens, (scores.tolist() for scores in self.token_scores), strict=True)
        return list(self.concepts), (HeatText(tokens, scores, list(map(notes, scores))) for tokens, scores in rows)


def probe(builder: Builder, reader: Reader, texts: Any, concepts: Any, calibrate: bool) -> Probe:
    given = concepts if isinstance(concepts, Iterable) and not isinstance(concepts, str) else [concepts]
    chosen: list[Concept] = [builder.own(concept) for concept in given]
    if not chosen:
        raise ConceptError("The list of concepts is empty. To search all of WordNet, use space.bank().top(text).")
    encoded = reader.encode(texts)
    scores = token_scores(reader, encoded, chosen, calibrate=calibrate)
    return Probe(
        concepts=tuple(concept.name for concept in chosen),
        scores=torch.stack([values.mean(0) for values in scores]),
        peaks=torch.stack([values.topk(min(_PEAK_TOKENS, len(values)), dim=0).values.mean(0) for values in scores]),
        tokens=[reader.head.vocabulary.pieces(ids) for ids in encoded],
        token_scores=scores,
    )
