"""A vocabulary's tokens, searchable by their folded text."""

import re
from collections import defaultdict
from functools import cached_property
from weakref import WeakKeyDictionary

import torch

from ...head.tokens import Tokens
from ...lexicon.words import is_unspaced
from .folding import DIGIT, LOWER, SIGN, SPACE, UNSEEN, UPPER, fold_character, is_edge

_PLAIN_WORD = re.compile(rb" ?[A-Za-z][a-z]*")  # most tokens, which need no look at each character


class TokenIndex:
    def __init__(self, tokens: Tokens) -> None:
        self.texts: list[str] = []  # folded
        self._by_piece: dict[str, list[int]] = defaultdict(list)  # the text between any two of its edges in a row
        self._by_start: dict[str, list[int]] = defaultdict(list)  # the text up to any of its edges, or its end
        self.tails = [i for i, data in enumerate(tokens.data) if data and data[0] >> 6 == 0b10]  # begin mid-character
        firsts, starts = [], []
        for token, data in enumerate(tokens.data):
            pieces, first = ([], UNSEEN) if token in tokens.special else _pieces(data)
            text = ""
            for piece in pieces:
                text += piece
                if text != " " or len(pieces) == 1:
                    self._by_start[text].append(token)
            for piece in set(pieces) - {" "}:
                self._by_piece[piece].append(token)
            self.texts.append(text)
            firsts.append(first)
            starts.append((data[:1] == b" " and text[1:2].isalpha()) or (first == SIGN and is_unspaced(text)))
        self.starts_word = torch.tensor(starts)  # [size]: it can only begin a word, or its script has no spaces
        # [size] for each kind of last character: the tokens that go on with the same word.
        self.continues = {kind: _joining(kind, firsts) for kind in (LOWER, UPPER, DIGIT)}
        self.starts_in_letter = self.continues[UPPER]

    @cached_property
    def by_initial(self) -> dict[str, list[tuple[int, str]]]:
        """Tokens with their folded texts, without spaces around them, by the first character."""
        groups = defaultdict(list)
        for token, text in enumerate(map(str.strip, self.texts)):
            groups[text[:1]].append((token, text))
        return groups

    def holding(self, word: str) -> list[int]:
        """The tokens that have all of a folded word in them, from one of their edges on."""
        sharing = (token for end in range(1, len(word) + 1) for token in self._by_piece.get(word[:end], ()))
        return [token for token in sharing if word in self.texts[token]]

    def beginning(self, text: str) -> list[int]:
        """The tokens that begin with a folded text, and have an edge or nothing after it."""
        return self._by_start.get(text, [])


def _joining(kind: str, firsts: list[str]) -> torch.Tensor:
    joined = {first for first in set(firsts) if not is_edge(kind, first)}
    return torch.tensor([first in joined for first in firsts])


def _pieces(data: bytes) -> tuple[list[str], str]:
    """A token's folded text, cut at its edges, and the kind of its first character."""
    if _PLAIN_WORD.fullmatch(data):
        word = data.decode().lower()
        return ([" ", word[1:]], SPACE) if word[0] == " " else ([word], LOWER if data.islower() else UPPER)
    pieces: list[str] = []
    first = last = UNSEEN
    for symbols, kind in map(fold_character, data.decode(errors="replace")):
        if kind != UNSEEN and not kind == last == SPACE:
            pieces.append(symbols if is_edge(last, kind) else pieces.pop() + symbols)
            first, last = first or kind, kind
    return pieces, first


_indexes: WeakKeyDictionary[Tokens, TokenIndex] = WeakKeyDictionary()


def index_of(tokens: Tokens) -> TokenIndex:
    if tokens not in _indexes:
        _indexes[tokens] = TokenIndex(tokens)
    return _indexes[tokens]
