"""What the rule asks of the guides' words, for a text on the device."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..balanced.guide import Guide
from ..text.avoided import Avoided
from ..text.folding import SPACE
from .characters import KINDS, PENDING
from .constants import Constants, Multimap, keys_of, wrapped
from .matching import Matchers, Seen
from .text import Text, padded_bytes
from .vocabulary import TokenTables

WANTED, BANNED, STRICT, LIGHT = range(4)  # the places of a row's matchers. Each discouraged term has one from LIGHT on.

_SPACE = KINDS.index(SPACE)
_PENDING_BASES = (0x5851F42D4C957F2D, 0x14057B7EF767814F, 0x369DEA0F31A53F85)  # add unfinished bytes to a key


class Sequels(NamedTuple):
    """[R, K], like a list of `Sequel`s for each text."""

    is_real: Tensor
    tokens: Tensor
    terms: Tensor
    places: Tensor
    shares: Tensor
    is_readable: Tensor  # [R, 1]


class Words(Constants):
    """`guides` has one for each row of a batch, or one for all."""

    def __init__(self, vocabulary: TokenTables, guides: Sequence[Guide], width: int) -> None:
        super().__init__(device := vocabulary.device)
        avoided = _avoided(guides)
        rows = [[g.matcher, *(a.matcher if a else None for a in own)] for g, own in zip(guides, avoided, strict=True)]
        self.matchers, self.avoids = Matchers(vocabulary, rows), bool(avoided[0])
        self._bases = torch.tensor(_PENDING_BASES)
        salts = {guide: self.matchers.salt(guide.matcher) for guide in guides}
        wanted = [(salt, term, entry) for guide, salt in salts.items() for term, entry in guide.wanted.items()]

        words = [(word, salt, term) for salt, term, entry in wanted for word in entry.folded]
        self._terms = Multimap(device, _keys(words), torch.tensor([term for *_, term in words], dtype=torch.long))
        sequels = [
            (start, salt + _pending_key(pending), (token, term, *found))
            for salt, term, entry in wanted
            for (start, pending), options in entry.sequels.items()
            for token, found in options.items()
        ]
        values = torch.tensor([values for *_, values in sequels], dtype=torch.float64).view(-1, 4)
        self._sequels = Multimap(device, _keys(sequels), values)
        if not self.avoids:
            return

        own = {a: self.matchers.salt(a.matcher) for row in avoided for a in row if a}
        keys = torch.cat([keys_of(a.all_suspects[0]) + wrapped([salt]) for a, salt in own.items()])
        self._finishing = Multimap(device, keys, torch.cat([a.all_suspects[1] for a in own]))
        always = {a: F.pad(a.always, (0, width - len(a.always))) for a in own}
        none = torch.zeros(width, dtype=torch.bool)
        self.always = torch.stack([torch.stack([always[a] if a else none for a in row]) for row in avoided])
        first_bytes = [("", salt + _pending_key(data)) for a, salt in own.items() for data in a.first_bytes]
        self._first_bytes = Multimap(device, _keys(first_bytes))
        self._harmless = Multimap(device, _keys([(word, salt) for g, salt in salts.items() for word in g.harmless]))

    def ended_terms(self, seen: Seen, terms: int) -> Tensor:
        """[R, P]: whether the token ended one of each term's words."""
        found, is_real = self._terms.get(seen.keys + seen.text.salts[:, WANTED, None, None])
        found = found.where(is_real & seen.ended[:, WANTED, :, :, None], -1).flatten(1)
        return (found[:, None] == torch.arange(terms, device=found.device)[:, None]).any(2)

    def sequels(self, text: Text) -> Sequels:
        """As `Guide.sequels`. The last of the starts that are tried is the empty one."""
        keys = F.pad(text.keys, (0, 1)) + (text.salts[:, WANTED] + self._pending_keys(text))[:, None]
        is_tried = torch.cat([text.bare[:, WANTED], (text.is_pending | (text.kind == _SPACE))[:, None]], 1)
        has_any, longest = (is_tried & self._sequels.has(keys)).int().max(1, keepdim=True)
        values, is_real = self._sequels.get(keys.gather(1, longest)[:, 0])
        is_real, is_readable = is_real & (has_any > 0), (longest < text.keys.shape[1]) & ~text.is_pending[:, None]
        tokens, terms, places = values[:, :, :3].long().unbind(2)
        return Sequels(is_real, tokens, terms, places, values[:, :, 3], is_readable)

    def suspects(self, text: Text) -> Tensor:
        """[R, S - 1, V]: the tokens that might finish an avoided word, after a text with no pending bytes."""
        tokens, is_real = self._finishing.get(text.keys[:, None] + text.salts[:, BANNED:, None])
        is_real = is_real & text.begun[:, BANNED:, :, None]
        marks = F.pad(self.always.expand(len(tokens), -1, -1), (1, 0))  # the first column takes what isn't real
        return marks.scatter(2, ((tokens + 1) * is_real).flatten(2), True)[:, :, 1:]

    def is_at_risk(self, text: Text) -> Tensor:
        """[R, S], as `Avoided.is_at_risk`."""
        may_begin = self._first_bytes.has(self._pending_keys(text)[:, None] + text.salts)
        return may_begin.where(text.is_pending[:, None], text.whole | text.bare.any(2))

    def is_harmful(self, text: Text) -> Tensor:
        """[R, S]: whether the text ends in a start that isn't one of the guide's harmless function words."""
        return (text.bare & ~self._harmless.has(text.keys + text.salts[:, WANTED, None])[:, None]).any(2)

    def _pending_keys(self, text: Text) -> Tensor:
        return ((text.pending + 1) * self._bases).sum(1)


def _avoided(guides: Sequence[Guide]) -> list[list[Avoided | None]]:
    """The same number for each guide, which is none if no guide avoids anything."""
    rows = [[guide.banned, guide.strict, *(avoided for _, avoided in guide.discouraged)] for guide in guides]
    count = max(map(len, rows)) * any(map(any, rows))
    return [(row + [None] * count)[:count] for row in rows]


def _pending_key(data: bytes) -> int:
    return sum((byte + 1) * base for byte, base in zip(padded_bytes(data, PENDING), _PENDING_BASES, strict=True))


def _keys(entries: Sequence[tuple]) -> Tensor:
    """Each entry begins with a text, and a number to add to its key."""
    return keys_of([entry[0] for entry in entries]) + wrapped(entry[1] for entry in entries)
