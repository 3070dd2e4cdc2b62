"""Eq. 21 along a text: each token's feature frame against many concept frames."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..concepts.concept import Concept
from ..concepts.sparse import row_lags
from ..geometry.frames import row_count, unit_rows
from ..geometry.precision import full_precision
from .reader import Reader, Stretch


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

    def along(self, stretches: Iterable[Stretch], texts: int) -> list[Tensor]:
        """[tokens, concepts] for each text."""
        parts: list[list[Tensor]] = [[] for _ in range(texts)]
        for stretch in stretches:
            parts[stretch.text].append(self.scores(stretch).T)
        return [torch.cat(scores) for scores in parts]


def token_scores(
    reader: Reader,
    texts: Sequence[Sequence[int]],
    concepts: Sequence[Concept],
    unit: bool = True,
    calibrate: bool = False,
) -> list[Tensor]:
    """[tokens, concepts] for each text."""
    frames = DenseFrames(concepts, unit)
    return frames.along(reader.stretches(texts, frames.rows, unit, calibrate), len(texts))
