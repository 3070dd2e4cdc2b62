"""Scoring texts against chosen concepts."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ..concepts.builder import Builder
from ..concepts.concept import Concept
from ..concepts.meanings import Meanings
from ..errors import ConceptError, check_texts
from ..io import heat_map
from ..io.heat_map import HeatMap, HeatText
from ..io.sortable import Table
from .reader import Reader
from .scores import DenseFrames
from .topics import Reading, cosines

if TYPE_CHECKING:
    import pandas

_PEAK_TOKENS = 3
_NOTES = 5
_MOST_COLOURS = 2_000_000  # tokens times concepts, in a page's heat map
_LEGEND = "A topic score says how far a whole text is about a concept. Scores and peaks are correlations of frames."


@dataclass(frozen=True, eq=False)
class Probe(HeatMap):
    """The correlations of texts with concepts (Eq. 21). A token's score is of what the model expects after it."""

    concepts: tuple[str, ...]
    scores: Tensor  # [texts, concepts]: the mean over a text's tokens
    peaks: Tensor  # [texts, concepts]: the mean over its three highest, which a long text doesn't dilute
    tokens: list[list[str]] = field(repr=False)
    token_scores: list[Tensor] = field(repr=False)  # [tokens, concepts] for each text
    topic_scores: Tensor  # [texts, concepts]: how far the whole text is about the concept, on one scale for all
    texts: tuple[str, ...] = field(repr=False)

    columns = ("text_index", "text", "concept", "topic_score", "score", "peak")

    def rows(self) -> list[list[str | float]]:
        figures = torch.stack([self.topic_scores, self.scores, self.peaks], -1).tolist()
        return [
            [index, text, concept, *figures[index][place]]
            for index, text in enumerate(self.texts)
            for place, concept in enumerate(self.concepts)
        ]

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each text and concept."""
        import pandas

        return pandas.DataFrame(self.rows(), columns=list(self.columns))

    def to_html(self) -> str:
        """The table and the heat map, or the table alone for more texts than a heat map can hold."""
        tokens = sum(map(len, self.tokens))
        if len(self.texts) > 1 and tokens > heat_map.MAX_TOKENS or tokens * len(self.concepts) > _MOST_COLOURS:
            legend = f"{_LEGEND} These texts are too long for a heat map of their tokens."
            return self._table()._replace(legend=legend).page(self._title)
        return super().to_html()

    def _table(self) -> Table:
        if len(self.texts) == 1:
            return Table(_LEGEND, ["concept", "topic score", "score", "peak"], {"": [row[2:] for row in self.rows()]})
        views: dict[str, list[list[str | float]]] = {
            name: [
                [index, text, *row] for index, (text, row) in enumerate(zip(self.texts, values.tolist(), strict=True))
            ]
            for name, values in (("topic scores", self.topic_scores), ("scores", self.scores), ("peaks", self.peaks))
        }
        return Table(_LEGEND, ["#", "text", *self.concepts], views)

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
    meanings, frames = Meanings(builder.head, builder.origin.languages), DenseFrames(chosen)
    reading = Reading(reader, meanings, check_texts("text", texts))
    scores = frames.along(reading.stretches(frames.rows, calibrate), len(reading.texts))
    return Probe(
        concepts=tuple(concept.name for concept in chosen),
        scores=torch.stack([values.mean(0) for values in scores]),
        peaks=torch.stack([values.topk(min(_PEAK_TOKENS, len(values)), dim=0).values.mean(0) for values in scores]),
        tokens=[reader.head.vocabulary.pieces(ids) for ids in reading.ids],
        token_scores=scores,
        topic_scores=cosines(reading.topics(), meanings.of_concepts(chosen)),
        texts=tuple(reading.texts),
    )
