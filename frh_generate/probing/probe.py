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
from .columns import SCORED
from .reader import Reader, Stretch
from .scores import DenseFrames
from .topics import Reading, cosines, word_scores

if TYPE_CHECKING:
    import pandas

FITS = 0.14  # the topic score from which a text is about a concept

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
    colours: list[Tensor] = field(repr=False)  # [tokens, 2 concepts]: by the words' meanings, and by token scores

    columns = SCORED
    _legend = "A word is coloured by its meaning, or each token by what the model expects next. Point at one for more."
    _faint, _vivid = 0.2, 0.3

    @property
    def best(self) -> list[str | None]:
        """For each text, the name of the concept that it is most about, or None if it is about none of them."""
        scores, places = self.topic_scores.max(1)
        return [self.concepts[place] if score >= FITS else None for score, place in zip(scores, places, strict=True)]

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
        best = [name or "none" for name in self.best]
        if len(self.texts) == 1:
            legend = f"Best fit: {best[0]}. {_LEGEND}"
            return Table(legend, ["concept", "topic score", "score", "peak"], {"": [row[2:] for row in self.rows()]})
        views: dict[str, list[list[str | float]]] = {
            name: [[index, self.texts[index], *row, best[index]] for index, row in enumerate(values.tolist())]
            for name, values in (("topic scores", self.topic_scores), ("scores", self.scores), ("peaks", self.peaks))
        }
        return Table(_LEGEND, ["#", "text", *self.concepts, "best fit"], views)

    def _heat(self) -> tuple[list[str], Iterable[HeatText]]:
        series = [*self.concepts, *(f"{name}, expected next" for name in self.concepts)]

        def notes(scores: list[float]) -> list[tuple[str, str]]:
            best = sorted(zip(series, scores, strict=True), key=lambda pair: -pair[1])[:_NOTES]
            return [(name, f"{score:+.3f}") for name, score in best]

        rows = zip(self.tokens, (scores.tolist() for scores in self.colours), strict=True)
        return series, (HeatText(tokens, scores, list(map(notes, scores))) for tokens, scores in rows)


def chosen_from(builder: Builder, concepts: Any) -> list[Concept]:
    given = concepts if isinstance(concepts, Iterable) and not isinstance(concepts, str) else [concepts]
    if not (chosen := [builder.own(concept) for concept in given]):
        raise ConceptError("The list of concepts is empty. To search all of WordNet, use space.bank().top(text).")
    return chosen


def probe(builder: Builder, reader: Reader, texts: Any, concepts: Any, calibrate: bool | None) -> Probe:
    chosen = chosen_from(builder, concepts)
    meanings, frames = Meanings(builder.head, builder.origin.languages), DenseFrames(chosen)
    reading = Reading(reader, meanings, check_texts("text", texts))
    scores = colours = frames.along(reading.stretches(frames.rows, bool(calibrate)), len(reading.texts))
    if calibrate is None:  # scores are linear in the features, so the neutral one's can be taken off afterwards
        neutral = frames.scores(Stretch(0, 0, reader.neutral_feature.expand(frames.rows, -1), 0)).T
        colours = [own - neutral[torch.arange(len(own)).clamp(max=frames.rows - 1)] for own in scores]
    vectors, tokens = meanings.of_concepts(chosen), list(map(reader.head.vocabulary.pieces, reading.ids))
    return Probe(
        concepts=tuple(concept.name for concept in chosen),
        scores=torch.stack([values.mean(0) for values in scores]),
        peaks=torch.stack([values.topk(min(_PEAK_TOKENS, len(values)), dim=0).values.mean(0) for values in scores]),
        tokens=tokens,
        token_scores=scores,
        topic_scores=cosines(reading.topics(), vectors),
        texts=tuple(reading.texts),
        colours=[torch.cat(pair, 1) for pair in zip(word_scores(tokens, meanings, vectors), colours, strict=True)],
    )
