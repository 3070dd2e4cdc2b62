"""Top-k concept-guided decoding as the paper writes it."""

from torch import Tensor

from ...geometry.frames import row_count, unit_rows
from .base import TopKRule


class PaperRule(TopKRule):
    """Eq. 22: the candidate whose feature frame has the largest correlation with the concept.

    Candidates share every feature vector but the last, so the score is the last row's share of the correlation.
    """

    def direction(self, frame: Tensor) -> Tensor:
        return unit_rows(frame)[-1] / row_count(frame)

    def read(self, states: Tensor) -> Tensor:
        return self.unit_features(states)
