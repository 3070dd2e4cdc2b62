"""Searching all of WordNet, and the user's own concepts, for what a text or a concept is about."""

import copy
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any, overload

import torch
from torch import Tensor

from ..concepts.builder import Builder
from ..concepts.concept import Concept
from ..concepts.meanings import Meanings
from ..concepts.synsets import synset_frames
from ..errors import ConceptError, check_texts, whole_number
from ..geometry.frames import correlation, row_count, unit_rows
from ..geometry.precision import full_precision
from ..lexicon import wordnet
from .entries import BankResult, Entries, Entry, Ranking, Rankings
from .reader import Reader, Stretch
from .scores import DenseFrames, aligned
from .search import BankSearch
from .topics import Reading, cosines

_PER_TOKEN = 5
_GROUP = 64  # texts read at a time: each holds a score for every entry until its topic is known
_CPU = torch.device("cpu")


class Bank:
    """Every synset that has a usable word in the space's languages. `ConceptSpace.bank` makes one."""

    def __init__(self, builder: Builder, reader: Reader) -> None:
        self._builder, self._reader, self._frames = builder, reader, synset_frames(builder)
        self._layouts = [(block.lags, block.row_counts) for block in self._frames.blocks]
        self._meanings = Meanings(builder.head, builder.origin.languages)
        self._search = BankSearch(builder.head, self._meanings)
        self._own: dict[str, Concept] = {}
        if reader.windows:
            _ = reader.neutral_feature, reader.neutral_answer  # here, so that the first search is as quick as the next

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
    def top(  # type: ignore[overload-overlap]
        self, texts: str, n: int = 10, calibrate: bool = True, layer: int | None = None, by: str = "meaning"
    ) -> Ranking: ...
    @overload
    def top(
        self, texts: Iterable[str], n: int = 10, calibrate: bool = True, layer: int | None = None, by: str = "meaning"
    ) -> Rankings: ...
    def top(
        self, texts: Any, n: int = 10, calibrate: bool = True, layer: int | None = None, by: str = "meaning"
    ) -> Any:
        """The `n` entries that a text is most about, or those of each of a list of texts.

        `by="frames"` ranks by the mean correlation of frames, which also rewards a shared token.
        `calibrate` takes from each score its value on neutral text. Without it a few concepts top every list.
        """
        n, by_meaning, listed = whole_number("n", n, 1), _is_by_meaning(by), check_texts("text", texts)
        reader, rankings = self._reader.at(layer), Rankings()
        rank = partial(Bank._rank, copy.copy(self))  # a ranking keeps the bank as it is now
        for start in range(0, len(listed), _GROUP):
            rankings += rank(reader, listed[start : start + _GROUP], n, calibrate, by_meaning)
        return rankings[0] if isinstance(texts, str) else rankings

    def nearest(self, target: Concept | str, n: int = 10, by: str = "meaning") -> Entries:
        """The `n` entries that are nearest in meaning to a concept, or to a word or phrase.

        `by="frames"` ranks by the correlation with the concept's frame, or with the word's (Eq. 10).
        """
        n, by_meaning, builder = whole_number("n", n, 1), _is_by_meaning(by), self._builder
        frame = builder.word_frame(target) if isinstance(target, str) else builder.own(target).frame
        scores, token_dots = torch.empty(len(self._frames)), builder.head.dots(unit_rows(frame))
        with full_precision(_CPU):
            for block, (_, counts) in zip(self._frames.blocks, self._layouts, strict=True):
                shared = block.dots(token_dots).diagonal(dim1=1, dim2=2).sum(1)
                scores[block.concepts] = shared / (counts * row_count(frame)).sqrt()
        own = [correlation(concept.frame, frame)[None] for concept in self._own.values()]
        correlations = torch.cat([scores.clamp(-1, 1), *own])
        if not by_meaning:
            return Entries(self._entries(*correlations.topk(min(n, len(correlations)))))
        concept = builder.from_words([target]) if isinstance(target, str) else target
        (meaning,) = self._meanings.of_concepts([concept])
        own_scores = cosines(meaning[None], self._own_meanings())[0]
        return Entries(self._closest(self._search.near(concept, meaning), own_scores, correlations, n))

    @cached_property
    def _synsets(self) -> dict[str, None]:
        return dict.fromkeys(map(wordnet.all_synsets().__getitem__, self._frames.synsets.tolist()))

    def _rank(self, reader: Reader, texts: list[str], n: int, calibrate: bool, by_meaning: bool) -> list[Ranking]:
        reading = Reading(reader, self._meanings, texts)
        own = DenseFrames(list(self._own.values())) if self._own else None
        rows = max(self._frames.blocks[-1].mixes.shape[1], own.rows if own else 1)
        pairs = zip(texts, reading.ids, strict=True)
        found = [BankResult(text, ids, reader, calibrate, self.__getitem__, self._entries) for text, ids in pairs]
        means = torch.zeros(len(texts), len(self._frames) + len(self._own))
        for stretch in reading.stretches(rows, calibrate):
            scores = torch.cat([self._scores(stretch), *([own.scores(stretch)] if own else [])])
            values, numbers = scores.T.topk(min(_PER_TOKEN, len(scores)))
            found[stretch.text].values.append(values)
            found[stretch.text].numbers.append(numbers)
            means[stretch.text] += scores.sum(1) / len(reading.ids[stretch.text])
        if not by_meaning:
            return list(map(Ranking, map(self._entries, *means.topk(min(n, means.shape[1]))), found))
        topics, rankings = reading.topics(calibrate), []
        own_scores = cosines(topics, self._own_meanings())
        for row, text in enumerate(found):
            synsets = self._search.about(text.text, topics[row])
            rankings.append(Ranking(self._closest(synsets, own_scores[row], means[row], n), text))
        return rankings

    def _scores(self, stretch: Stretch) -> Tensor:
        """[WordNet's entries, tokens]."""
        token_dots = self._builder.head.dots(stretch.features)
        scores = torch.empty(len(self._frames), len(stretch.features) - stretch.lead)
        with full_precision(_CPU):
            for block, layout in zip(self._frames.blocks, self._layouts, strict=True):
                scores[block.concepts] = aligned(block.dots(token_dots), *layout, stretch)
        return scores

    def _own_meanings(self) -> Tensor:
        return self._meanings.of_concepts(list(self._own.values()))

    def _closest(self, synsets: Tensor, own: Tensor, correlations: Tensor, n: int) -> list[Entry]:
        """From the scores of all synsets and of the user's concepts. An entry takes its best sense's score and name."""
        senses, starts = synsets[self._frames.synsets], self._frames.starts
        scores = torch.cat([torch.segment_reduce(senses, "max", offsets=starts), own])
        entries = []
        for number in scores.argsort(descending=True, stable=True)[:n].tolist():
            names = self._names(number)
            if len(names) > 1:
                best = int(senses[starts[number] : starts[number + 1]].argmax())
                names = (names[best], *names[:best], *names[best + 1 :])
            entries.append(Entry(self._name(number, names), float(scores[number]), names, float(correlations[number])))
        return entries

    def _entries(self, correlations: Tensor, numbers: Tensor) -> list[Entry]:
        found = zip(correlations.tolist(), numbers.tolist(), map(self._names, numbers.tolist()), strict=True)
        return [Entry(self._name(number, names), score, names, score) for score, number, names in found]

    def _names(self, number: int) -> tuple[str, ...]:
        return self._frames.senses(number) if number < len(self._frames) else ()

    def _name(self, number: int, senses: tuple[str, ...]) -> str:
        return senses[0] if senses else list(self._own)[number - len(self._frames)]


def _is_by_meaning(by: str) -> bool:
    if by not in ("meaning", "frames"):
        raise ConceptError(f"by must be 'meaning' or 'frames', got {by!r}.")
    return by == "meaning"
