"""Texts as feature vectors, from whatever gives a model's hidden states."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..errors import ConceptError, check_texts
from ..geometry.frames import unit_rows
from ..geometry.precision import full_precision
from ..head.head import Head
from ..io import storage
from ..io.cache import cached

Texts = Sequence[Sequence[int]]

_STRETCH = 64  # tokens scored at a time: 26 MB of scores against all of WordNet
_NEUTRAL_VERSION = 1
ABOUT = "\n\nThis text is about"


def neutral_texts() -> list[str]:
    return (files(__package__) / "neutral.txt").read_text("utf-8").splitlines()


class Window(NamedTuple):
    text: int  # its index
    start: int  # where in the text `states` begin
    states: Tensor  # [n, d]
    seen: int  # how many of them an earlier window gave, with more context


Windows = Callable[[Texts], Iterator[Window]]


class Stretch(NamedTuple):
    text: int  # its index
    start: int  # where in the text `features` begin
    features: Tensor  # [n, d] on the CPU
    lead: int  # how many of them only complete the frames of the rest


@dataclass(frozen=True, eq=False)
class Reader:
    head: Head
    windows: Windows | None  # None where there is a head but no model
    lens: Callable[[int], Windows] | None = None  # the same for an inner layer
    _inner: dict[int, "Reader"] = field(default_factory=dict, init=False, repr=False)

    def at(self, layer: int | None) -> "Reader":
        """The reader of a layer, counted from 1. None is the last."""
        if layer is None or self.lens is None:
            return self
        windows = self.lens(layer)
        return self._inner.setdefault(layer, Reader(self.head, windows))

    def encode(self, texts: Any) -> list[list[int]]:
        return self.head.vocabulary.encode(check_texts("text", texts))

    def stretches(self, texts: Texts, rows: int, unit: bool = True, calibrate: bool = False) -> Iterator[Stretch]:
        """Each text's feature vectors, in order, ready for frames of up to `rows` rows."""
        if self.windows is None:
            raise ConceptError(
                "Reading a text needs the whole model, and ConceptSpace.from_pretrained has read only its head. "
                "Use ConceptSpace(model, tokenizer)."
            )
        origin, whitening = self.neutral_feature if calibrate else 0, self.head.whitening
        for window in self.windows(texts):
            for first in range(window.seen, len(window.states), _STRETCH):
                lead = min(first, rows - 1)
                with full_precision(whitening.mean.device):
                    features = whitening.features(window.states[first - lead : first + _STRETCH]).cpu()
                features = unit_rows(features) if unit else features
                yield Stretch(window.text, window.start + first - lead, features - origin, lead)

    def features(self, texts: Texts) -> list[Tensor]:
        """[tokens, d] for each text: its feature vectors at their own lengths."""
        parts: list[list[Tensor]] = [[] for _ in texts]
        for stretch in self.stretches(texts, 1, unit=False):
            parts[stretch.text].append(stretch.features)
        return [torch.cat(part) for part in parts]

    def asked(self, texts: Texts, cue: str = ABOUT) -> Texts:
        """Each text, followed by words that the model would go on with by saying something of it."""
        question = self.head.vocabulary.spell_text(cue)
        return [[*ids, *question] for ids in texts]

    def answers(self, texts: Texts, cue: str = ABOUT, unit: bool = True) -> Tensor:
        """[texts, d]: the feature vector after each text and the cue."""
        last = {own.text: own.features[-1].clone() for own in self.stretches(self.asked(texts, cue), 1, unit)}
        return torch.stack([last[number] for number in range(len(texts))])

    @cached_property
    def neutral_feature(self) -> Tensor:
        """[d]: the mean unit feature vector of text about nothing much.

        Scores are linear in features, so taking this from each feature takes its neutral score from each concept.
        """
        texts = self.encode(neutral_texts())
        return self._kept(texts, lambda: self._mean(texts))

    @cached_property
    def neutral_answer(self) -> Tensor:
        """[d]: the mean unit feature vector at the end of the same texts, `asked`."""
        texts = self.encode(neutral_texts())
        return self._kept(self.asked(texts), lambda: self.answers(texts).mean(0))

    def _mean(self, texts: Texts) -> Tensor:
        return torch.cat([stretch.features for stretch in self.stretches(texts, 1)]).mean(0)

    def _kept(self, texts: Texts, mean: Callable[[], Tensor]) -> Tensor:
        # It depends on every weight, and so do the features of a few tokens, which are cheaper to hash.
        key = storage.digest({"mean": self._mean([texts[0][:4]])}, self.head.identity.key + str(texts))
        return cached("neutral", _NEUTRAL_VERSION, key, lambda: {"mean": mean()})["mean"]
