"""Following a text into and out of its reasoning and its tool calls, on the device."""

import torch
from torch import Tensor

from ..guard import ASIDES, TAIL
from .characters import Characters
from .constants import Constants
from .text import padded_bytes

CLOSERS = [b"", *dict.fromkeys(ASIDES.values())]  # a text is known by the number of the closer that it awaits


class Asides(Constants):
    def __init__(self, characters: Characters) -> None:
        super().__init__(characters.device)
        self._characters = characters
        moves = [(opener, b"", closer) for opener, closer in ASIDES.items()] + [(tag, tag, b"") for tag in CLOSERS[1:]]
        self._tags = torch.tensor([padded_bytes(tag, TAIL) for tag, _, _ in moves])
        self._before = torch.tensor([CLOSERS.index(awaited) for _, awaited, _ in moves])
        self._after = torch.tensor([CLOSERS.index(awaited) for _, _, awaited in moves])

    def after(self, closer: Tensor, tail: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The awaited `closer` [B] and the last bytes `tail` [B, TAIL] after `tokens`, which end at most one tag."""
        data = torch.cat([tail, self._characters.bytes[tokens]], 1)
        is_there = ((data.unfold(1, TAIL, 1)[:, :, None] == self._tags) | (self._tags < 0)).all(3)
        is_there = is_there & (self._before == closer[:, None, None])  # [B, place, tag]
        is_found, first = is_there.flatten(1).int().max(1)
        places = self._characters.lengths[tokens, None] + torch.arange(TAIL, device=data.device)
        used = (first // len(self._tags) + TAIL) * is_found
        kept = data.gather(1, places).masked_fill(places < used[:, None], -1)
        return self._after[first % len(self._tags)].where(is_found > 0, closer), kept
