"""Searching all of WordNet, and the user's own concepts, for what a text or a concept is about."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, overload

import torch
from torch import Tensor

from ..concepts.builder import Builder
from ..concepts.concept import Concept
from ..concepts.synsets import synset_frames
from ..errors import ConceptError, whole_number
from ..geometry.frames import correlation, row_count, unit_rows
from ..geometry.precision import full_precision
from ..io.heat_map import HeatMap, HeatText
from ..lexicon import wordnet
from .reader import Reader, Stretch
from .scores import DenseFrames, aligned, token_scores

_PER_TOKEN = 5
_SHOWN = 50  # concepts in a page's selector
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Entry:
    name: str
    score: float
    senses: tuple[str, ...]  # every synset with the same words, `name` first; none for a concept of your own


class Ranking(list[Entry], HeatMap):
    """A text's top entries. `by_token` has the top five after each of its `tokens`."""

    def __init__(self, entries: list[Entry], text: "_Text") -> None:
        super().__init__(entries)
        self._text = text

    @cached_property
    def tokens(self) -> list[str]:
        return self._text.reader.head.vocabulary.pieces(self._text.ids)

    @cached_property
    def by_token(self) -> list[list[Entry]]:
        return list(map(self._text.entries, torch.cat(self._text.values), torch.cat(self._text.numbers)))

    def _heat(self) -> tuple[list[str], Iterable[HeatText]]:
        names, text = [entry.name for entry in self[:_SHOWN]], self._text
        (scores,) = token_scores(text.reader, [text.ids], [text.bank[n] for n in names], calibrate=text.calibrate)
        notes = [[(entry.name, f"{entry.score:+.3f}") for entry in entries] for entries in self.by_token]
        return names, [HeatText(self.tokens, scores.tolist(), notes)]


@dataclass
class _Text:
    """What a search found in one text, and the bank as it was then."""

    bank: "Bank"
    entries: Callable[[Tensor, Tensor], list[Entry]]
    reader: Reader
    ids: list[int]
    calibrate: bool
    values: list[Tensor] = field(default_factory=list)  # [tokens, 5] for each stretch
    numbers: list[Tensor] = field(default_factory=list)


class Bank:
    """Every synset that has a usable word in the space's languages. `ConceptSpace.bank` makes one."""

    def __init__(self, builder: Builder, reader: Reader) -> None:
        self._builder, self._reader, self._frames = builder, reader, synset_frames(builder)
        self._layouts = [(block.lags, block.row_counts) for block in self._frames.blocks]
        self._own: dict[str, Concept] = {}
        if reader.windows:
            _ = reader.neutral_feature  # here, so that the first search is as quick as the next

    def __len__(self) -> int:
        return len(self._frames.synsets) + len(self._own)

    def __iter__(self) -> Iterator[str]:
        return iter([*self._synsets, *self._own])

    def __contains__(self, name: object) -> bool:
        return name in self._own or name in self._synsets

    def __getitem__(self, name: str) -> Concept:
        return self._own.get(name) or self._builder.concept(name)

    def add(self, concept: Concept) -> None:
        """Search this concept too, in place of any added under the same name. The disk cache is left alone."""
        self._builder.checked(concept)
        if concept.name not in self._synsets:
            self._own = self._own | {concept.name: concept}  # a new dict: earlier rankings keep the old one
        elif concept.correlation(self[concept.name]) < 0.9999:
            raise ConceptError(f"{concept.name} is the name of a synset in the bank. Give your concept another.")

    @overload
    def top(self, texts: str, n: int = 10, calibrate: bool = True) -> Ranking: ...  # type: ignore[overload-overlap]
    @overload
    def top(self, texts: Iterable[str], n: int = 10, calibrate: bool = True) -> list[Ranking]: ...
    def top(self, texts: Any, n: int = 10, calibrate: bool = True) -> Any:
        """The `n` entries with the highest mean correlation in a text, or in each of a list of texts.

        `calibrate` takes from each score its value on neutral text. Without it a few concepts top every list.
        """
        n, encoded = whole_number("n", n, 1), self._reader.encode(texts)
        own = DenseFrames(list(self._own.values())) if self._own else None
        rows = max(self._frames.blocks[-1].mixes.shape[1], own.rows if own else 1)
        entries = partial(self._entries, list(self._own))
        read = [_Text(copy.copy(self), entries, self._reader, ids, calibrate) for ids in encoded]
        rankings = [Ranking([], text) for text in read]
        totals: dict[int, Tensor] = {}  # of the texts that are partly read
        for stretch in self._reader.stretches(encoded, rows, calibrate=calibrate):
            scores = torch.cat([self._scores(stretch), *([own.scores(stretch)] if own else [])])
            ranking, length = rankings[stretch.text], len(encoded[stretch.text])
            values, numbers = scores.T.topk(min(_PER_TOKEN, len(scores)))
            read[stretch.text].values.append(values)
            read[stretch.text].numbers.append(numbers)
            totals[stretch.text] = totals.get(stretch.text, 0) + scores.sum(1)
            if stretch.start + len(stretch.features) == length:
                ranking += self._best(totals.pop(stretch.text) / length, n)
        return rankings[0] if isinstance(texts, str) else rankings

    def nearest(self, target: Concept | str, n: int = 10) -> list[Entry]:
        """The `n` entries that correlate most with a concept, or with the word frame (Eq. 10) of a word or phrase."""
        n, builder = whole_number("n", n, 1), self._builder
        if isinstance(target, str):
            frame = builder.head.token_vectors(builder.from_words([target]).terms[0][1].spellings[0])
        else:
            frame = builder.own(target).frame
        scores, token_dots = torch.empty(len(self._frames)), builder.head.dots(unit_rows(frame))
        with full_precision(_CPU):
            for block, (_, counts) in zip(self._frames.blocks, self._layouts, strict=True):
                shared = block.dots(token_dots).diagonal(dim1=1, dim2=2).sum(1)
                scores[block.concepts] = shared / (counts * row_count(frame)).sqrt()
        own = [correlation(concept.frame, frame)[None] for concept in self._own.values()]
        return self._best(torch.cat([scores.clamp(-1, 1), *own]), n)

    @cached_property
    def _synsets(self) -> dict[str, None]:
        return dict.fromkeys(map(wordnet.all_synsets().__getitem__, self._frames.synsets.tolist()))

    def _scores(self, stretch: Stretch) -> Tensor:
        """[WordNet's entries, tokens]."""
        token_dots = self._builder.head.dots(stretch.features)
        scores = torch.empty(len(self._frames), len(stretch.features) - stretch.lead)
        with full_precision(_CPU):
            for block, layout in zip(self._frames.blocks, self._layouts, strict=True):
                scores[block.concepts] = aligned(block.dots(token_dots), *layout, stretch)
        return scores

    def _best(self, scores: Tensor, n: int) -> list[Entry]:
        return self._entries(list(self._own), *scores.topk(min(n, len(scores))))

    def _entries(self, own: list[str], scores: Tensor, numbers: Tensor) -> list[Entry]:
        entries = []
        for score, number in zip(scores.tolist(), numbers.tolist(), strict=True):
            senses = self._frames.senses(number) if number < len(self._frames) else ()
            entries.append(Entry(senses[0] if senses else own[number - len(self._frames)], score, senses))
        return entries
