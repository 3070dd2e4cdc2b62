"""A batch's guides, compiled for the captured step."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ...geometry.precision import full_precision
from ..balanced.guide import Guide
from ..balanced.tables import Tables
from ..base import Setting
from .constants import Constants
from .vocabulary import TokenTables
from .words import LIGHT, Words


class GuideTables(Constants):
    """`guides` has one for each row, or one for all, and that is each table's first dimension.

    Amounts are in float64, as Python's are, so that a dose falls due at the same token on the device and on the host.
    """

    def __init__(self, vocabulary: TokenTables, guides: Sequence[Guide], setting: Setting) -> None:
        super().__init__(setting.device)
        self.vocabulary, self.guides, self.k, self.takes_best = vocabulary, guides, setting.k, setting.takes_best
        self.words, dense = Words(vocabulary, guides, setting.width), Tables(guides, setting)
        self.terms, self.near, self.firsts, self.frames = dense.terms, dense.near, dense.firsts, dense.frames
        self.echoes, self.letters, self._root = dense.echoes, dense.letters, setting.head.whitening.root
        self.ends = setting.marked(setting.ends)
        self.control = setting.marked(setting.head.vocabulary.tokens.added | setting.ends)

        def table(values: Callable[[Guide], Sequence[float]], count: int = dense.terms) -> Tensor:
            return torch.tensor([[*values(guide), *[0] * count][:count] for guide in guides], dtype=torch.float64)

        self.toward, self.away = table(lambda guide: guide.toward), table(lambda guide: guide.away)  # [·, P]
        self.is_tone, self.is_spelt = table(lambda guide: guide.is_tone) > 0, table(lambda guide: guide.is_spelt) > 0
        self.worth = table(lambda guide: guide.worth)
        self.firmness = (self.toward + self.away).amax(1).clamp(max=1)  # [·]
        self.wants, self.near_avoided = (self.toward > 0).any(1), (self.away.float()[:, :, None] * self.near).amax(1)
        self.bans = torch.tensor([bool(guide.banned) for guide in guides])
        light = max(len(self.words.matchers.rows[0]) - LIGHT, 0)
        self.light = table(lambda guide: [away for away, _ in guide.discouraged], light).float()

    def nearness(self, tokens: Tensor) -> Tensor:
        """[B] to [B, P]."""
        return self.near.take_along_dim(tokens[:, None, None], 2)[:, :, 0].double()

    def deviations(self, states: Tensor) -> Tensor:
        """[B, n, d] to [B, n, P, r]: each state's feature vector along the rows of the terms' frames."""
        with full_precision(self.device):
            features = F.normalize(states.float() @ self._root, dim=-1)
            return (features @ self.frames.flatten(1, 2).mT).unflatten(2, self.frames.shape[1:3]).double()
