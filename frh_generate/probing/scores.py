"""Eq. 21 along a text: each token's feature frame against many concept frames."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..concepts import storage
from ..concepts.cache import cached
from ..concepts.concept import Concept
from ..concepts.space import ConceptSpace
from ..concepts.sparse import row_lags
from ..errors import check_texts
from ..geometry.frames import row_count, unit_rows
from ..models.precision import full_precision
from ..models.states import windows

_STRETCH = 64  # tokens scored at a time: 26 MB of scores against all of WordNet
_NEUTRAL_VERSION = 1


class Stretch(NamedTuple):
    text: int  # its index
    start: int  # where in the text `features` begin
    features: Tensor  # [n, d] on the CPU
    lead: int  # how many of them only complete the frames of the rest


def encode(space: ConceptSpace, texts: Any) -> list[list[int]]:
    texts = check_texts("text", texts)
    return space._vocabulary.tokenizer(texts, verbose=False).input_ids


def stretches(
    space: ConceptSpace, texts: Sequence[Sequence[int]], rows: int, unit: bool = True, calibrate: bool = False
) -> Iterator[Stretch]:
    """Each text's feature vectors, in order, ready for frames of up to `rows` rows."""
    origin = neutral_feature(space) if calibrate else 0
    for window in windows(space._model, texts):
        for first in range(window.seen, len(window.states), _STRETCH):
            lead = min(first, rows - 1)
            with full_precision(space._whitening.mean.device):
                features = space._whitening.features(window.states[first - lead : first + _STRETCH]).cpu()
            features = unit_rows(features) if unit else features
            yield Stretch(window.text, window.start + first - lead, features - origin, lead)


def aligned(dots: Tensor, lags: Tensor, row_counts: Tensor, stretch: Stretch) -> Tensor:
    """[concepts, tokens], from each frame row's dot products with the stretch's features [concepts, r, n]."""
    places = torch.arange(stretch.lead, dots.shape[2])
    met = places - lags[..., None]
    total = dots.gather(2, met.clamp(min=0)).masked_fill_(met < 0, 0).sum(1)
    feature_rows = torch.minimum(lags[:, :1], stretch.start + places) + 1
    return total / (row_counts[:, None] * feature_rows).sqrt()


class DenseFrames:
    """A few concepts' frames, padded to one tensor. With `unit` rows they give correlations, else projections."""

    def __init__(self, concepts: Sequence[Concept], unit: bool = True) -> None:
        frames = pad_sequence([concept.frame for concept in concepts], batch_first=True)
        self._frames = unit_rows(frames) if unit else frames
        self._lags, self._counts = row_lags(frames), row_count(frames)
        self.rows = frames.shape[1]

    def scores(self, stretch: Stretch) -> Tensor:
        """[concepts, tokens]."""
        with full_precision(self._frames.device):
            return aligned(self._frames @ stretch.features.T, self._lags, self._counts, stretch)


def token_scores(
    space: ConceptSpace,
    texts: Sequence[Sequence[int]],
    concepts: Sequence[Concept],
    unit: bool = True,
    calibrate: bool = False,
) -> list[Tensor]:
    """[tokens, concepts] for each text."""
    frames = DenseFrames(concepts, unit)
    parts: list[list[Tensor]] = [[] for _ in texts]
    for stretch in stretches(space, texts, frames.rows, unit, calibrate):
        parts[stretch.text].append(frames.scores(stretch).T)
    return [torch.cat(scores) for scores in parts]


_neutral: WeakKeyDictionary[ConceptSpace, Tensor] = WeakKeyDictionary()


def neutral_feature(space: ConceptSpace) -> Tensor:
    """[d]: the mean unit feature vector of text about nothing much.

    Scores are linear in features, so taking this from each feature takes its neutral score from each concept.
    """
    if space not in _neutral:
        texts = encode(space, (files(__package__) / "neutral.txt").read_text("utf-8").splitlines())

        def mean(texts: Sequence[Sequence[int]]) -> dict[str, Tensor]:
            return {"mean": torch.cat([stretch.features for stretch in stretches(space, texts, 1)]).mean(0)}

        # It depends on every weight, and so do the features of a few tokens, which are cheaper to hash.
        key = storage.digest(mean([texts[0][:4]]), space._head_key + str(texts))
        _neutral[space] = cached("neutral", _NEUTRAL_VERSION, key, lambda: mean(texts))["mean"]
    return _neutral[space]
