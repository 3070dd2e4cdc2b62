"""Reading tokens as folded text on the device: UTF-8 and `fold_character`, as tables."""

import sys
import unicodedata
from functools import cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ...head.tokens import Tokens
from ..text.folding import DIGIT, LOWER, SIGN, SPACE, UNSEEN, UPPER, fold_character, is_edge
from ..text.index import index_of
from .constants import Constants, symbols_of

KINDS = (SIGN, LOWER, UPPER, DIGIT, SPACE, UNSEEN)  # a kind's number is its place here
PENDING = 3  # the most bytes of an unfinished character
_SIGN, _SPACE, _UNSEEN = map(KINDS.index, (SIGN, SPACE, UNSEEN))
_BROKEN, _NOTHING = 0xFFFD, 0x200B  # the replacement character, and one that folds to nothing
_EXPANSION = 18  # the most symbols that a character folds to
_SECOND_BYTES = {0xE0: (0xA0, 0xBF), 0xED: (0x80, 0x9F), 0xF0: (0x90, 0xBF), 0xF4: (0x80, 0x8F)}


class Folded(NamedTuple):
    """The symbols that a token adds to each of R texts, in L places."""

    symbols: Tensor  # [R, L], and 0 after the last
    size: Tensor  # [R, 1]
    edges: Tensor  # [R, L]: a word can end before it
    begins: Tensor  # [R, L]: a word can begin with it, if only because the token does
    ends: Tensor  # [R, L]: it is the last of its character
    signs: Tensor  # [R, L]: it ends any word that it is in
    kind: Tensor  # [R], of the last character
    pending: Tensor  # [R, PENDING]: the bytes of an unfinished character, after -1s
    is_special: Tensor  # [R, 1]: the token is dropped from decoded text


class Characters(Constants):
    """A vocabulary's bytes. A head may have more rows than it has tokens, and `width` counts those too."""

    def __init__(self, device: torch.device, tokens: Tokens, width: int) -> None:
        super().__init__(device)
        data = list(map(tokens.read, range(width)))
        lengths = torch.tensor(list(map(len, data)))
        is_used = torch.arange(int(lengths.max())) < lengths[:, None]
        joined = torch.frombuffer(bytearray(b"".join(data)), dtype=torch.uint8).short()
        self.bytes = torch.full(is_used.shape, -1, dtype=torch.short).masked_scatter(is_used, joined)  # [V, ·]
        self.lengths, self._is_special = lengths, torch.tensor([token in tokens.special for token in range(width)])
        self.length = max(map(len, index_of(tokens).texts)) + _EXPANSION  # L: a token may finish a character too
        self._first_bytes = torch.tensor([*map(_first_byte, range(256)), _first_byte(0)])  # -1 reads the last row
        self._kinds, self._counts, self._offsets, self._symbols = _folds()
        self._is_edge = torch.tensor([[is_edge(before, after) for after in KINDS] for before in KINDS])

    def read(self, tokens: Tensor, pending: Tensor, kind: Tensor, is_after_space: Tensor) -> Folded:
        """What `tokens` [R] add to texts that end in a character of some `kind`, and then in `pending` bytes."""
        is_special = self._is_special[tokens, None]
        codes, pending = self._decoded(tokens, is_special, pending)
        kinds = torch.cat([kind[:, None], self._kinds[codes]], 1)
        places = torch.arange(kinds.shape[1], device=codes.device)
        latest = places.where(kinds != _UNSEEN, 0).cummax(1).values
        known, kinds, is_first = kinds.gather(1, latest), kinds[:, 1:], latest[:, :-1] == 0
        is_repeated = (kinds == _SPACE) & is_after_space[:, None].where(is_first, known[:, :-1] == _SPACE)
        counts, edges = self._counts[codes].masked_fill(is_repeated, 0), self._is_edge[known[:, :-1], kinds]

        totals, places = counts.cumsum(1), torch.arange(self.length, device=codes.device).repeat(len(codes), 1)
        owners = torch.searchsorted(totals, places, right=True).clamp(max=codes.shape[1] - 1)
        is_real, within = places < totals[:, -1:], places - (totals - counts).gather(1, owners)
        opens, ends = is_real & (within == 0), is_real & (places + 1 == totals.gather(1, owners))
        return Folded(
            symbols=self._symbols[(self._offsets[codes].gather(1, owners) + within) * is_real] * is_real,
            size=totals[:, -1:].clamp(max=self.length),
            edges=opens & edges.gather(1, owners),
            begins=opens & ((edges | is_first) & (kinds != _SPACE)).gather(1, owners),
            ends=ends,
            signs=ends & (kinds == _SIGN).gather(1, owners),
            kind=known[:, -1].masked_fill(is_special[:, 0], _SIGN),
            pending=pending,
            is_special=is_special,
        )

    def _decoded(self, tokens: Tensor, is_special: Tensor, pending: Tensor) -> tuple[Tensor, Tensor]:
        """[R, ·]: the code point that begins at each byte. And the bytes that are left over."""
        data = torch.cat([pending, self.bytes[tokens].masked_fill(is_special, -1)], 1)
        following = F.pad(data, (0, PENDING + 1), value=-1)[:, 1:].unfold(1, PENDING + 1, 1)
        own, more, low, high, weights = self._first_bytes[data].split([1, 1, PENDING, PENDING, PENDING], 2)
        later = following[..., :PENDING]
        taken = ((low <= later) & (later <= high)).long().cumprod(2).sum(2)
        places = torch.arange(data.shape[1], device=data.device)
        is_first = (data >= 0) & (places > F.pad((places + taken).cummax(1).values, (1, 0), value=-1)[:, :-1])
        is_whole = taken == more[..., 0]
        is_cut = is_first & ~is_whole & (following.gather(2, taken[..., None])[..., 0] < 0)
        codes = (
            (own[..., 0] + (later % 64 * weights).sum(2)).where(is_whole, _BROKEN).where(is_first & ~is_cut, _NOTHING)
        )
        last = self.lengths[tokens, None].masked_fill(is_special, 0) + places[:PENDING]
        return codes, data.where(is_cut.cumsum(1) > 0, -1).gather(1, last)


def _first_byte(byte: int) -> list[int]:
    """Its part of the code point, and how many bytes follow. Then the least, the most and the weight of each."""
    more = (0xC2 <= byte < 0xF5) * (1 + (byte >= 0xE0) + (byte >= 0xF0))
    own = (byte % 2 ** (6 - more)) << (6 * more) if more else byte if byte < 0x80 else _BROKEN
    ranges = [_SECOND_BYTES.get(byte, (0x80, 0xBF)), (0x80, 0xBF), (0x80, 0xBF)][:more] + [(1, 0)] * (PENDING - more)
    weights = [64 ** (more - 1 - place) if place < more else 0 for place in range(PENDING)]
    return [own, more, *(low for low, _ in ranges), *(high for _, high in ranges), *weights]


@cache
def _folds() -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each code point's kind, and the count and offset of its symbols in the last tensor."""
    size = sys.maxunicode + 1
    known = [code for code in range(size) if unicodedata.category(chr(code)) not in ("Cn", "Co", "Cs")]
    texts, own_kinds = zip(*(fold_character.__wrapped__(chr(code)) for code in known), strict=True)
    kinds, counts, offsets = torch.full((size,), _SIGN), torch.ones(size, dtype=torch.long), torch.arange(size)
    codes, lengths = torch.tensor(known), torch.tensor(list(map(len, texts)))
    kinds[codes], counts[codes] = torch.tensor(list(map(KINDS.index, own_kinds))), lengths
    offsets[codes] = size + lengths.cumsum(0) - lengths
    symbols = torch.cat([torch.arange(size) + 1, symbols_of("".join(texts))])
    return kinds.char(), counts.char(), offsets.int(), symbols.int()
