"""What a search of the bank gives: lists that also make tables and pages."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ..concepts.concept import Concept
from ..io.heat_map import HeatMap, HeatText
from ..io.pages import Page
from ..io.sortable import Table
from ..lexicon import wordnet
from .columns import RANKED
from .reader import Reader
from .scores import token_scores

if TYPE_CHECKING:
    import pandas

_SHOWN = 50  # concepts in a page's selector
_COLUMNS = list(RANKED[2:])
_LEGEND = "The score ranks the concepts, and the correlation is that of their frames."


@dataclass(frozen=True)
class Entry:
    name: str
    score: float  # what it was ranked by
    senses: tuple[str, ...]  # every synset with the same words, `name` first; none for a concept of your own
    correlation: float  # of its frame, with the text's feature frames or the target's frame


class Entries(list[Entry], Page):
    """The best first."""

    _title = "Nearest concepts"

    def rows(self) -> list[list[str | float]]:
        return [[rank, entry.name, entry.score, entry.correlation] for rank, entry in enumerate(self, 1)]

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each entry."""
        import pandas

        return pandas.DataFrame(self.rows(), columns=_COLUMNS).assign(senses=[entry.senses for entry in self])

    def to_html(self) -> str:
        return _table(self).page(self._title)


@dataclass
class BankResult:
    """What a search found in one text, and the bank as it was then."""

    text: str
    ids: list[int]
    reader: Reader
    calibrate: bool
    concept: Callable[[str], Concept]
    entries: Callable[[Tensor, Tensor], list[Entry]]
    values: list[Tensor] = field(default_factory=list)  # [tokens, 5] for each stretch
    numbers: list[Tensor] = field(default_factory=list)


class Ranking(HeatMap, Entries):
    """A text's top entries. `by_token` has the five that correlate most after each of its `tokens`."""

    def __init__(self, entries: Iterable[Entry], found: BankResult) -> None:
        super().__init__(entries)
        self.text, self._found = found.text, found

    @cached_property
    def tokens(self) -> list[str]:
        return self._found.reader.head.vocabulary.pieces(self._found.ids)

    @cached_property
    def by_token(self) -> list[list[Entry]]:
        return list(map(self._found.entries, torch.cat(self._found.values), torch.cat(self._found.numbers)))

    def _table(self) -> Table:
        return _table(self)

    def _heat(self) -> tuple[list[str], Iterable[HeatText]]:
        names, found = [entry.name for entry in self[:_SHOWN]], self._found
        (scores,) = token_scores(found.reader, [found.ids], list(map(found.concept, names)), calibrate=found.calibrate)
        notes = [[(entry.name, f"{entry.score:+.3f}") for entry in entries] for entries in self.by_token]
        return names, [HeatText(self.tokens, scores.tolist(), notes)]


class Rankings(list[Ranking], Page):
    """A ranking for each text."""

    columns = RANKED

    def rows(self) -> list[list[str | float]]:
        return [[index, ranking.text, *row] for index, ranking in enumerate(self) for row in ranking.rows()]

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each entry of each text."""
        import pandas

        senses = [entry.senses for ranking in self for entry in ranking]
        return pandas.DataFrame(self.rows(), columns=list(self.columns)).assign(senses=senses)

    def to_html(self) -> str:
        return Table(_LEGEND, ["#", *self.columns[1:]], {"": self.rows()}).page("What each text is about")


def _table(entries: Entries) -> Table:
    words = (", ".join(wordnet.lemmas(entry.name)) if entry.senses else "" for entry in entries)
    rows = [[*row, own] for row, own in zip(entries.rows(), words, strict=True)]
    return Table(_LEGEND, [*_COLUMNS, "words"], {"": rows})
