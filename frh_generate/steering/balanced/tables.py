"""The tensors of a batch's guides, stacked on the device."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..base import Setting
from ..text.index import index_of
from .guide import Guide


class Tables:
    """P is the most terms that a guide has. The first dimension is 1 if all rows have one guide, and otherwise B."""

    def __init__(self, guides: Sequence[Guide | None], setting: Setting) -> None:
        self.guides, self._setting = list(guides), setting
        distinct = list(dict.fromkeys(filter(None, guides)))
        self.terms = max(len(guide.weights) for guide in distinct)
        rows = [distinct.index(guide) if guide else 0 for guide in guides] if len(distinct) > 1 else [0]
        depth, size = max(guide.frames.shape[1] for guide in distinct), (self.terms, setting.width)
        self.near = self._stacked([guide.near for guide in distinct], size, rows)  # [·, P, V]
        self.firsts = self._stacked([guide.firsts for guide in distinct], size, rows)  # [·, P, V]
        shape = self.terms, depth, distinct[0].frames.shape[2]
        self.frames = self._stacked([guide.frames for guide in distinct], shape, rows)  # [·, P, r, d]
        none = torch.zeros(0, dtype=torch.bool)
        self.suspects, self.strict_suspects = (  # [·, V]
            self._stacked([avoided.always if avoided else none for avoided in kind], (setting.width,), rows)
            for kind in ([guide.banned for guide in distinct], [guide.strict for guide in distinct])
        )
        self.echoes = self._stacked([guide.echoes for guide in distinct], (setting.width,), rows)  # [·, V]
        self.letters = self.wide(index_of(distinct[0].tokens).starts_in_letter)  # [V]

    def wide(self, values: Tensor, fill: bool = False) -> Tensor:
        """A value for each token of the vocabulary, as one for each of the head's rows."""
        return F.pad(values, (0, self._setting.width - len(values)), value=fill).to(self._setting.device)

    def by_term(self, rows: Sequence[Sequence[float]]) -> Tensor:
        """[B, P, 1]."""
        return self.tensor([[[value] for value in (*row, *[0.0] * (self.terms - len(row)))] for row in rows]).float()

    def tensor(self, values: Sequence) -> Tensor:
        return torch.tensor(values).to(self._setting.device, non_blocking=self._setting.device.type == "cuda")

    def _stacked(self, parts: list[Tensor], shape: tuple[int, ...], rows: list[int]) -> Tensor:
        def padded(part: Tensor) -> Tensor:
            return F.pad(
                part, [n for size, own in zip(shape[::-1], part.shape[::-1], strict=True) for n in (0, size - own)]
            )

        return torch.stack(list(map(padded, parts)))[rows].to(self._setting.device)
