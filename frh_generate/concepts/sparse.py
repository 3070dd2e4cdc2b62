"""Many concept frames, stored as token ids and one small matrix each.

With W̄ a concept's padded word sum, its frame is (W̄ W̄ᵀ)^(-1/2) W̄: an r × r mix of sums of token vectors. So its dot
products with a vector are that mix of sums of the vector's centred logits, and nothing stored grows with d.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..geometry.frames import unit_polar_mix
from ..head.vocabulary import Spelling

_CHUNK_ROWS = 8192


class Block(NamedTuple):
    """n concepts whose longest word has r tokens."""

    concepts: Tensor  # [n] int32: the number of each
    tokens: Tensor  # int32: those of each row of each W̄, one row after another
    offsets: Tensor  # [n r] int32: where each row's tokens begin
    mixes: Tensor  # [n, r, r]: from W̄ to the frame's unit rows. A row that the frame lacks is zero

    def dots(self, token_dots: Tensor) -> Tensor:
        """From m vectors' dot products with each token vector [V, m], those with each frame row: [n, r, m]."""
        sums = F.embedding_bag(self.tokens, token_dots, self.offsets, mode="sum")
        return self.mixes @ sums.unflatten(0, self.mixes.shape[:2])

    @property
    def row_counts(self) -> Tensor:
        """[n]: the rows that count."""
        return self.mixes.any(-1).sum(-1)

    @property
    def lags(self) -> Tensor:
        return row_lags(self.mixes)


def row_lags(frames: Tensor) -> Tensor:
    """[n, r]: how many tokens each row of [n, r, ...] lies before its frame's last, which isn't a trailing zero row."""
    places = torch.arange(frames.shape[1])
    return ((places * frames.any(-1)).amax(1, keepdim=True) - places).clamp(min=0)


def build_blocks(
    concepts: Sequence[Sequence[Spelling]], token_vectors: Callable[[list[int]], Tensor]
) -> Iterator[Block]:
    """Each concept is a list of words' tokens."""
    by_length = defaultdict(list)
    for number, words in enumerate(concepts):
        by_length[max(map(len, words))].append(number)
    for length, numbers in sorted(by_length.items()):
        size = max(1, _CHUNK_ROWS // length)
        for chosen in (numbers[start : start + size] for start in range(0, len(numbers), size)):
            rows = [[word[j] for word in concepts[n] if j < len(word)] for n in chosen for j in range(length)]
            tokens = torch.tensor([token for row in rows for token in row], dtype=torch.int32)
            offsets = torch.tensor([0, *map(len, rows[:-1])]).cumsum(0).int()
            distinct, places = tokens.unique(return_inverse=True)
            sums = F.embedding_bag(places.int(), token_vectors(distinct.tolist()), offsets, mode="sum")
            mixes = unit_polar_mix(sums.unflatten(0, (-1, length)).double()).float()
            yield Block(torch.tensor(chosen, dtype=torch.int32), tokens, offsets, mixes)
