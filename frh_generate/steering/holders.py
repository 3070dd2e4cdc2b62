"""The tokens that have a banned word in them, or the end of one."""

from collections import defaultdict
from weakref import WeakKeyDictionary

import regex
import torch
from torch import Tensor

from ..checks.base import Passage
from ..checks.folding import symbols_of
from ..checks.words import Words
from ..head.tokens import Tokens

_PIECE = regex.compile(r"[\p{Cased}\p{Arabic}\p{Hebrew}]+|\d+|\S")
_MARKED = regex.compile(r"[^\W_][\W_]+[^\W_]")

_indexes: WeakKeyDictionary[Tokens, dict[str, list[int]]] = WeakKeyDictionary()
_holders: WeakKeyDictionary[Words, tuple[Tokens, list[int]]] = WeakKeyDictionary()
_enders: WeakKeyDictionary[Words, tuple[Tokens, Tensor]] = WeakKeyDictionary()


def holders(words: Words, tokens: Tokens) -> list[int]:
    if words not in _holders or _holders[words][0] is not tokens:
        index, firsts = _index(tokens), list(words.first_words())
        pieces = {piece for word, _ in firsts for piece in _PIECE.findall(word)[:1]}
        openers = {word for word, is_continued in firsts if is_continued}  # a token may have the next word too
        pieces |= {piece for piece in index if any(piece[:end] in openers for end in range(len(piece)))}
        sharing = {token for piece in pieces for token in index.get(piece, ())} | set(index[""])
        _holders[words] = tokens, [token for token in sharing if words.scan(Passage(tokens.text(token)), 0).found]
    return _holders[words][1]


def enders(words: Words, tokens: Tokens) -> Tensor:
    """All that could finish one of the words after some text, and a few others."""
    if words not in _enders or _enders[words][0] is not tokens:
        index, lasts = _index(tokens), list(words.last_words())
        pieces = {piece for word, _ in lasts for piece in _PIECE.findall(word)[-1:]}
        tails = {last[start:] for last in pieces for start in range(len(last) + 1)}
        closers = {word for word, is_later in lasts if is_later}  # a token may have the word before too
        tails |= {piece for piece in index if any(piece[start:] in closers for start in range(len(piece)))}
        found = {token for tail in tails for token in index.get(tail, ())}
        _enders[words] = tokens, torch.tensor(list(found), dtype=torch.long)
    return _enders[words][1]


def _index(tokens: Tokens) -> dict[str, list[int]]:
    """The tokens by each run of letters or digits in them, and by each other character. "" has those with a gap."""
    if tokens not in _indexes:
        index: dict[str, list[int]] = defaultdict(list, {"": []})
        for token in range(len(tokens.data)):
            text = symbols_of(tokens.text(token))
            for piece in {*_PIECE.findall(text), *([""] if _MARKED.search(text) else [])}:
                index[piece].append(token)
        _indexes[tokens] = dict(index)
    return _indexes[tokens]
