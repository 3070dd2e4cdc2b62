"""What the rule asks of a token's text, as a table for each question."""

from weakref import WeakKeyDictionary

import torch
import torch.nn.functional as F
from torch import Tensor

from ...head.tokens import Tokens
from ..balanced.pushing import IN_WORD
from ..balanced.state import STRUCTURE, Code
from ..text.index import index_of
from .asides import Asides
from .characters import KINDS, Characters
from .constants import Constants, Multimap, english_keys


class TokenTables(Constants):
    """They are the same for every concept. Each has a value for each of the head's `width` rows."""

    def __init__(self, device: torch.device, tokens: Tokens, width: int) -> None:
        super().__init__(device)
        self.characters, self.english = Characters(device, tokens, width), Multimap(device, english_keys())
        self.asides = Asides(self.characters)
        data, index = list(map(tokens.read, range(width))), index_of(tokens)

        def count(signs: bytes) -> Tensor:
            return torch.tensor([sum(map(text.count, signs)) for text in data])

        def wide(values: Tensor) -> Tensor:
            return F.pad(values, (0, width - len(values)))

        self.ticks, self.opened = count(b"`"), count(b"{[") - count(b"}]")
        self.is_exact = torch.tensor([Code().after(text).is_open or text.strip()[:1].isdigit() for text in data])
        self.is_structure = torch.tensor([bool(STRUCTURE.search(text)) for text in data])
        self.newlines = torch.tensor([len(text) - len(text.rstrip(b"\n")) for text in data])  # at its end
        self.starts_word, none = wide(index.starts_word), torch.zeros(0, dtype=torch.bool)
        self.continues = torch.stack([wide(index.continues.get(kind, none)) for kind in KINDS])  # after each kind
        self.in_word = torch.tensor([kind in IN_WORD for kind in KINDS])


_built: WeakKeyDictionary[Tokens, dict[tuple[torch.device, int], TokenTables]] = WeakKeyDictionary()


def token_tables(device: torch.device, tokens: Tokens, width: int) -> TokenTables:
    known = _built.setdefault(tokens, {})
    if (device, width) not in known:
        known[device, width] = TokenTables(device, tokens, width)
    return known[device, width]
