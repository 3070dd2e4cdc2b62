"""What the matchers know of a batch's texts, as tensors. It holds the same as their `Spot`s do."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..text.matcher import LONGEST_WORD, Matcher, Spot
from .characters import KINDS, PENDING
from .constants import keys_of, symbols_of, wrapped


class Text(NamedTuple):
    """R texts, each read by S matchers. W is the length of the longest word that any of them has."""

    salts: Tensor  # [R, S]: which matchers those are
    symbols: Tensor  # [R, LONGEST_WORD + W]: the text's end
    edges: Tensor  # the same shape: a word can end before this symbol
    kind: Tensor  # [R]
    pending: Tensor  # [R, PENDING]
    keys: Tensor  # [R, W]: of the text from each of its last W symbols on
    begun: Tensor  # [R, S, W]: that text is the start of a word
    whole: Tensor  # [R, S]: the text ends in a word

    @classmethod
    def of(cls, rows: Sequence[Sequence[Spot]], salts: Sequence[Sequence[int]], longest: int) -> "Text":
        """A row's first spot says how its text ends."""
        return cls(*map(torch.stack, zip(*(_row(*row, longest) for row in zip(rows, salts, strict=True)), strict=True)))

    def spots(self, matchers: Sequence[Sequence[Matcher | None]]) -> list[list[Spot]]:
        return list(map(_spots, map(Text._make, zip(*(part.tolist() for part in self), strict=True)), matchers))

    @property
    def is_pending(self) -> Tensor:
        return self.pending[:, -1] >= 0

    @property
    def bare(self) -> Tensor:
        """[R, S, W]: the starts that have no letters glued before them."""
        return self.begun & self.edges[:, None, LONGEST_WORD:]

    def repeated(self, count: int) -> "Text":
        return Text(*(part.repeat_interleave(count, 0) for part in self))


def padded_bytes(data: bytes, size: int) -> list[int]:
    return [-1] * (size - len(data)) + list(data)


def _row(spots: Sequence[Spot], salts: Sequence[int], longest: int) -> Text:
    size = LONGEST_WORD + longest
    runs = [run[-size:] for spot in spots for run in (spot.letters, *(lead + start for start, lead in spot.begun))]
    text, edges = max(runs, key=len), set(map(len, runs))
    starts = [{len(start) for start, _ in spot.begun} for spot in spots]
    return Text(
        salts=wrapped(salts),
        symbols=F.pad(symbols_of(text), (size - len(text), 0)),
        edges=torch.tensor([length in edges for length in range(size, 0, -1)]),
        kind=torch.tensor(KINDS.index(spots[0].kind)),
        pending=torch.tensor(padded_bytes(spots[0].pending, PENDING)),
        keys=keys_of([text[-length:] for length in range(longest, 0, -1)]),
        begun=torch.tensor([[length in own for length in range(longest, 0, -1)] for own in starts]),
        whole=torch.tensor([bool(spot.whole) for spot in spots]),
    )


def _spots(row: Text, matchers: Sequence[Matcher | None]) -> list[Spot]:
    """`row` holds one text's lists."""
    text = "".join(chr(max(symbol - 1, 0)) for symbol in row.symbols)

    def run_before(place: int, end: int | None) -> str:
        return text[next((edge for edge in range(place, 0, -1) if row.edges[edge]), 0) : end].lstrip("\0")

    spots, pending = [], bytes(byte for byte in row.pending if byte >= 0)
    for matcher, flags, is_whole in zip(matchers, row.begun, row.whole, strict=True):
        begun = tuple((text[i:], run_before(i, i)) for i, is_begun in enumerate(flags, LONGEST_WORD) if is_begun)
        whole = matcher.whole(begun) if matcher and is_whole else ()
        spots.append(
            Spot(begun, whole, KINDS[row.kind], run_before(len(text) - 1, None), pending) if matcher else Spot()
        )
    return spots
