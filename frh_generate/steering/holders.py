"""The tokens that have a banned word in them, or the end of one."""

from collections import defaultdict
from weakref import WeakKeyDictionary

import regex
import torch
from torch import Tensor

from ..checks.base import Passage
from ..checks.folding import fold
from ..checks.words import Words
from ..head.tokens import Tokens

_PIECE = regex.compile(r"[\p{Cased}\p{Arabic}\p{Hebrew}]+|\d+|\S")
_MARKED = regex.compile(r"\w[*~`<]+\w")

_indexes: WeakKeyDictionary[Tokens, dict[str, list[int]]] = WeakKeyDictionary()
_holders: WeakKeyDictionary[Words, tuple[Tokens, list[int]]] = WeakKeyDictionary()
_enders: WeakKeyDictionary[Words, tuple[Tokens, Tensor]] = WeakKeyDictionary()


def holders(words: Words, tokens: Tokens) -> list[int]:
    if words not in _holders or _holders[words][0] is not tokens:
        index, firsts = _index(tokens), {piece for word in words.folded for piece in _PIECE.findall(word)[:1]}
        sharing = {token for piece in firsts for token in index.get(piece, ())} | set(index[""])
        _holders[words] = tokens, [token for token in sharing if words.scan(Passage(tokens.text(token)), 0).found]
    return _holders[words][1]


def enders(words: Words, tokens: Tokens) -> Tensor:
    """All that could finish one of the words after some text, and a few others."""
    if words not in _enders or _enders[words][0] is not tokens:
        index, lasts = _index(tokens), {piece for word in words.folded for piece in _PIECE.findall(word)[-1:]}
        tails = {last[start:] for last in lasts for start in range(len(last) + 1)}
        found = {token for tail in tails for token in index.get(tail, ())}
        _enders[words] = tokens, torch.tensor(list(found), dtype=torch.long)
    return _enders[words][1]


def _index(tokens: Tokens) -> dict[str, list[int]]:
    """The tokens by each run of letters or digits in them, and by each other character. "" has those with markup."""
    if tokens not in _indexes:
        index: dict[str, list[int]] = defaultdict(list, {"": []})
        for token in range(len(tokens.data)):
            text = fold(tokens.text(token))
            for piece in {*_PIECE.findall(text), *([""] if _MARKED.search(text) else [])}:
                index[piece].append(token)
        _indexes[tokens] = dict(index)
    return _indexes[tokens]
