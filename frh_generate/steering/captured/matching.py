"""`Matcher.feed` on the device. In place of a loop over characters, it looks up every part of the text at once."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ..text.matcher import FUNCTION_WORDS, GLUED_FROM, LONGEST_WORD, Matcher
from .constants import Constants, Multimap, keys_of, keys_of_starts, powers, wrapped
from .text import Text
from .vocabulary import TokenTables

_SALT = 0x2545F4914F6CDD1D
_SPACE = ord(" ") + 1


class Seen(NamedTuple):
    text: Text
    keys: Tensor  # [R, L, W]: of the last W parts of the text that end at each new symbol
    ended: Tensor  # [R, S, L, W]: which of those are words
    closed: Tensor  # [R, S]: a word is now certain not to be the start of a longer one

    def picked(self, places: Tensor) -> "Seen":
        """Of each row's k candidates, the one at `places` [B, 1]."""
        rows = torch.arange(0, len(self.keys), len(self.keys) // len(places), device=places.device) + places[:, 0]
        return Seen(Text(*(part[rows] for part in self.text)), self.keys[rows], self.ended[rows], self.closed[rows])


class Matchers(Constants):
    """`rows` has S matchers for each row of a batch, or for all rows. One table holds them all, each under a salt."""

    def __init__(self, vocabulary: TokenTables, rows: Sequence[Sequence[Matcher | None]]) -> None:
        super().__init__(device := vocabulary.device)
        self.characters, self._english, self.rows = vocabulary.characters, vocabulary.english, rows
        self._numbers = {matcher: n for n, matcher in enumerate(dict.fromkeys(m for row in rows for m in row))}
        self.salts = [list(map(self.salt, row)) for row in rows]
        lists = [(list(matcher.words), wrapped([self.salt(matcher)])) for matcher in self._numbers if matcher]
        self._words = Multimap(device, torch.cat([keys_of(words) + salt for words, salt in lists]))
        self._starts = Multimap(device, torch.cat([keys_of_starts(words) + salt for words, salt in lists]))
        self._function_words = Multimap(device, keys_of(list(FUNCTION_WORDS)))
        self.longest = max((len(word) for words, _ in lists for word in words), default=1)
        size, new = LONGEST_WORD + self.longest, self.characters.length
        self._powers, self._inverses = powers(size + new), powers(size + new, -1)
        self._places = torch.arange(size + new)
        self._firsts = torch.arange(new)[:, None] + torch.arange(LONGEST_WORD, size) + 1  # [L, W]
        self._is_long = torch.arange(self.longest, 0, -1) >= GLUED_FROM

    def salt(self, matcher: Matcher | None) -> int:
        return self._numbers[matcher] * _SALT

    def feed(self, text: Text, tokens: Tensor, begin: bool = True) -> Seen:
        """Read `tokens` [R]. Without `begin`, only the words that are already begun are followed."""
        new = self.characters.read(tokens, text.pending, text.kind, text.symbols[:, -1] == _SPACE)
        size, salts, is_special = text.symbols.shape[1], text.salts, new.is_special
        symbols, edges = torch.cat([text.symbols, new.symbols], 1), torch.cat([text.edges, new.edges], 1)
        fresh = (new.begins & begin)[:, None].expand(-1, salts.shape[1], -1)
        begun = torch.cat([F.pad(text.begun, (LONGEST_WORD, 0)), fresh], 2)

        # The key of the symbols from i up to j is (sums[j] - sums[i]) * inverses[i].
        sums = F.pad((symbols * self._powers).cumsum(1), (1, 0))
        runs = self._places.where(edges, 0).cummax(1).values  # where the letters glued before each symbol begin
        run_sums, run_inverses = sums.gather(1, runs), self._inverses[runs]
        after_function_word = self._function_words.has((sums[:, :-1] - run_sums) * run_inverses)

        firsts, end_sums = self._firsts, sums[:, size + 1 :, None]
        keys = (end_sums - sums[:, firsts]) * self._inverses[firsts]
        is_other_word = self._english.has((end_sums - run_sums[:, firsts]) * run_inverses[:, firsts])
        stands_out = edges[:, firsts] | ((self._is_long | after_function_word[:, firsts]) & ~is_other_word)
        is_word = self._words.has(keys[:, None] + salts[:, :, None, None])
        ended = begun[:, :, firsts] & is_word & (stands_out & new.ends[:, :, None])[:, None]

        whole = torch.cat([text.whole[:, :, None], ended.any(3)], 2)  # [R, S, L + 1]: after each count of symbols
        is_end = self._places[: whole.shape[2]] == new.size
        is_cut = is_end & (is_special | (new.pending[:, -1:] >= 0))
        closes = (F.pad(new.edges, (0, 1)) | F.pad(new.signs, (1, 0)) | is_cut)[:, None]

        window = new.size + self._places[:size]
        last = window[:, LONGEST_WORD:]
        tails = (sums.gather(1, size + new.size) - sums.gather(1, last)) * self._inverses[last]
        salted = tails[:, None] + salts[:, :, None]
        begun = begun.take_along_dim(last[:, None], 2)
        if begin:
            is_glued = after_function_word.gather(1, last) & (runs.gather(1, last) == runs.gather(1, last[:, -1:]))
            begun = begun | ((is_glued & ~is_special)[:, None] & ~self._words.has(salted))
        after = Text(
            salts=salts,
            symbols=symbols.gather(1, window),
            edges=edges.gather(1, window),
            kind=new.kind,
            pending=new.pending,
            keys=tails,
            begun=begun & self._starts.has(salted),
            whole=(whole & is_end[:, None] & ~closes).any(2),
        )
        return Seen(after, keys, ended, (whole & closes).any(2))
