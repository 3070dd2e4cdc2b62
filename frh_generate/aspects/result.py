"""What `find_aspects` gives."""

import json
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..concepts.concept import Concept
from ..errors import ConceptError
from ..io.pages import Page
from ..io.writing import write_text
from ..probing.bank import Bank
from .clustering import Nesting
from .corpus import Use
from .page import aspects_page
from .ratings import FORMAT, VERSION

if TYPE_CHECKING:
    from pandas import DataFrame

_SYNSETS = 5


@dataclass(frozen=True, eq=False)
class Aspect:
    name: str
    model_labelled: bool  # otherwise the name is its first keywords
    cohesion: float | None  # the naming model's probability that its sentences share one meaning
    size: int  # different sentences
    keywords: tuple[str, ...]
    typical: tuple[str, ...] = field(repr=False)  # the sentences nearest to its centre
    concept: Concept = field(repr=False)
    _bank: Callable[[], Bank] = field(repr=False)
    stability: float | None = None  # from 0 to 1: how well a random half of the sentences finds it again

    @property
    def cohesive(self) -> bool | None:
        return None if self.cohesion is None else self.cohesion > 0.5

    @cached_property
    def synsets(self) -> tuple[str, ...]:
        """The nearest in WordNet. The first use of this for a model builds its bank."""
        return tuple(entry.name for entry in self._bank().nearest(self.concept, _SYNSETS))


class Aspects(list[Aspect], Page):
    """A word's aspects, largest first. `labels` has the index of each of `sentences`' aspects, or -1 for none."""

    def __init__(
        self,
        word: str,
        aspects: Iterable[Aspect],
        sentences: list[str],
        placed: Sequence[Use | None],
        settings: dict[str, Any],
        clustered: dict[Use, int],
        points: np.ndarray,
        nesting: Nesting | None,
    ) -> None:
        super().__init__(aspects)
        self.word, self.sentences, self.settings, self.nesting = word, sentences, settings, nesting
        rows = {use: row for row, use in enumerate(clustered)}
        self._rows = np.array([rows.get(use, -1) if use else -1 for use in placed])
        self.labels = np.array([*clustered.values(), -1])[self._rows]
        self._found, self._clustered, self._points = tuple(self), clustered, points

    @cached_property
    def points(self) -> np.ndarray:
        """The vector by which each of `sentences` was clustered, or a row of NaN if it wasn't."""
        return np.vstack([self._points, np.full_like(self._points[0], np.nan)])[self._rows]

    def to_pandas(self, table: str = "sentences") -> "DataFrame":
        """A row for each of `sentences` or, with `"aspects"`, for each aspect."""
        from pandas import DataFrame

        if table == "sentences":
            names = [*(aspect.name for aspect in self._found), None]
            return DataFrame(
                {"sentence": self.sentences, "label": self.labels, "name": [names[i] for i in self.labels]}
            )
        if table != "aspects":
            raise ConceptError(f"Unknown table {table!r}. The tables are 'sentences' and 'aspects'.")
        columns = ["name", "model_labelled", "size", "stability", "cohesion", "keywords"]
        rows = [[getattr(aspect, name) for name in columns] for aspect in self._found]
        return DataFrame(rows, columns=columns).rename_axis("label")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the aspects, and the sentences that were clustered, as JSON."""
        names = (
            "name",
            "model_labelled",
            "cohesive",
            "cohesion",
            "stability",
            "size",
            "keywords",
            "synsets",
            "typical",
        )
        record = {
            "format": FORMAT,
            "version": VERSION,
            "word": self.word,
            "settings": self.settings,
            "aspects": [{name: getattr(aspect, name) for name in names} for aspect in self._found],
            "nesting": self.nesting,
            "sentences": [use._asdict() | {"label": label} for use, label in self._clustered.items()],
        }
        write_text(path, json.dumps(record, ensure_ascii=False) + "\n")

    def to_html(self) -> str:
        return aspects_page(self.word, self._found, self.nesting, self.settings, self._clustered, *self._map)

    @cached_property
    def _map(self) -> tuple[str, np.ndarray]:
        """The method, and each sentence's place in the plane."""
        try:
            from umap import UMAP
        except ImportError:
            from sklearn.decomposition import PCA

            return "PCA", PCA(2, random_state=0).fit_transform(self._points)
        neighbours = min(40, len(self._points) // 3)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of its future defaults
            mapper = UMAP(neighbours, metric="cosine", n_epochs=240, random_state=0, n_jobs=1)
            return "UMAP", mapper.fit_transform(self._points)
