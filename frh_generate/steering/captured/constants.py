"""Tables that stay on the device, and finding a text in one."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...lexicon import wordnet

_BASE = 0x9E3779B97F4A7C15  # odd, so that it has an inverse modulo 2^64
_LAST = torch.iinfo(torch.long).max


class Constants(nn.Module):
    """Its tensors go to the device as buffers, which a compiler knows not to copy at each step."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, Tensor):
            self.register_buffer(name, value.to(self.device))
        else:
            super().__setattr__(name, value)


class Multimap(Constants):
    """Any number of `values` [n, ...] for each of the `keys` [n]. K is the most that one key has."""

    def __init__(self, device: torch.device, keys: Tensor, values: Tensor | None = None) -> None:
        super().__init__(device)
        keys, order = keys.unique(return_inverse=True) if values is None else keys.sort(stable=True)
        most = int(F.pad(keys.unique_consecutive(return_counts=True)[1], (0, 1), value=1).max())
        self._keys, self._steps = torch.cat([keys, keys.new_full((most,), _LAST)]), torch.arange(most)
        if values is not None:
            self._values = torch.cat([values[order], values.new_zeros(most, *values.shape[1:])])

    def has(self, keys: Tensor) -> Tensor:
        return self._keys[torch.searchsorted(self._keys, keys.contiguous())] == keys

    def get(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """K values for each key, and whether each is really one of that key's."""
        places = torch.searchsorted(self._keys, keys.contiguous())[..., None] + self._steps
        return self._values[places], self._keys[places] == keys[..., None]


def powers(count: int, sign: int = 1) -> Tensor:
    """Of the base of the keys or, with a sign of -1, of its inverse."""
    return wrapped(pow(_BASE, sign * exponent, 2**64) for exponent in range(count))


def wrapped(numbers: Iterable[int]) -> Tensor:
    """Modulo 2^64, which is how a tensor's whole numbers overflow."""
    return torch.tensor([(number + 2**63) % 2**64 - 2**63 for number in numbers], dtype=torch.long)


def symbols_of(text: str) -> Tensor:
    """Each code point plus one, so that 0 is no symbol."""
    return torch.from_numpy(np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32).astype(np.int64) + 1)


def keys_of(texts: Sequence[str]) -> Tensor:
    """A text's key is Σ symbol_i · base^i modulo 2^64, so running sums give the key of any part of a text."""
    sums, firsts, lengths = _running_sums(texts)
    return sums[firsts + lengths] - sums[firsts]


def keys_of_starts(texts: Sequence[str]) -> Tensor:
    """Of each text's first symbol, its first two, and so on."""
    sums, firsts, lengths = _running_sums(texts)
    return sums[1:] - sums[firsts].repeat_interleave(lengths)


@cache
def english_keys() -> Tensor:
    return keys_of(wordnet.all_forms()).unique()


def _running_sums(texts: Sequence[str]) -> tuple[Tensor, Tensor, Tensor]:
    symbols, lengths = symbols_of("".join(texts)), torch.tensor(list(map(len, texts)), dtype=torch.long)
    firsts = lengths.cumsum(0) - lengths
    places = torch.arange(len(symbols)) - firsts.repeat_interleave(lengths)
    terms = symbols * powers(max(map(len, texts), default=0))[places]
    return F.pad(terms.cumsum(0), (1, 0)), firsts, lengths
