"""Texts as feature vectors, from whatever gives a model's hidden states."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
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


def neutral_texts() -> list[str]:
    return (files(__package__) / "neutral.txt").read_text("utf-8").splitlines()


class Window(NamedTuple):
    text: int  # its index
    start: int  # where in the text `states` begin
    states: Tensor  # [n, d]
    seen: int  # how many of them an earlier window gave, with more context


class Stretch(NamedTuple):
    text: int  # its index
    start: int  # where in the text `features` begin
    features: Tensor  # [n, d] on the CPU
    lead: int  # how many of them only complete the frames of the rest


@dataclass(frozen=True, eq=False)
class Reader:
    head: Head
    windows: Callable[[Texts], Iterator[Window]] | None  # None where there is a head but no model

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

    @cached_property
    def neutral_feature(self) -> Tensor:
        """[d]: the mean unit feature vector of text about nothing much.

        Scores are linear in features, so taking this from each feature takes its neutral score from each concept.
        """
        texts = self.encode(neutral_texts())

        def mean(texts: Texts) -> dict[str, Tensor]:
            return {"mean": torch.cat([stretch.features for stretch in self.stretches(texts, 1)]).mean(0)}

        # It depends on every weight, and so do the features of a few tokens, which are cheaper to hash.
        key = storage.digest(mean([texts[0][:4]]), self.head.identity.key + str(texts))
        return cached("neutral", _NEUTRAL_VERSION, key, lambda: mean(texts))["mean"]
