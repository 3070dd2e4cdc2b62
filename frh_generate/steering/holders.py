"""The tokens that have a banned word in them, or the end of one."""

from collections import defaultdict

import regex
import torch
from torch import Tensor

from ..checks.base import Passage
from ..checks.folding import symbols_of
from ..checks.words import Words
from ..head.tokens import Tokens
from ..memo import remembered

_PIECE = regex.compile(r"[\p{Cased}\p{Arabic}\p{Hebrew}]+|\d+|\S")
_MARKED = regex.compile(r"[^\W_][\W_]+[^\W_]")


def holders(words: Words, tokens: Tokens) -> list[int]:
    return remembered(words, (holders, tokens), lambda: _holders(words, tokens))


def enders(words: Words, tokens: Tokens) -> Tensor:
    """All that could finish one of the words after some text, and a few others."""
    return remembered(words, (enders, tokens), lambda: _enders(words, tokens))


def _holders(words: Words, tokens: Tokens) -> list[int]:
    index, firsts = remembered(tokens, _index, lambda: _index(tokens)), list(words.first_words())
    pieces = {piece for word, _ in firsts for piece in _PIECE.findall(word)[:1]}
    openers = {word for word, is_continued in firsts if is_continued}  # a token may have the next word too
    pieces |= {piece for piece in index if any(piece[:end] in openers for end in range(len(piece)))}
    sharing = {token for piece in pieces for token in index.get(piece, ())} | set(index[""])
    return [token for token in sharing if words.scan(Passage(tokens.text(token)), 0).found]


def _enders(words: Words, tokens: Tokens) -> Tensor:
    index, lasts = remembered(tokens, _index, lambda: _index(tokens)), list(words.last_words())
    pieces = {piece for word, _ in lasts for piece in _PIECE.findall(word)[-1:]}
    tails = {last[start:] for last in pieces for start in range(len(last) + 1)}
    closers = {word for word, is_later in lasts if is_later}  # a token may have the word before too
    tails |= {piece for piece in index if any(piece[start:] in closers for start in range(len(piece)))}
    return torch.tensor(list({token for tail in tails for token in index.get(tail, ())}), dtype=torch.long)


def _index(tokens: Tokens) -> dict[str, list[int]]:
    """The tokens by each run of letters or digits in them, and by each other character. "" has those with a gap."""
    index: dict[str, list[int]] = defaultdict(list, {"": []})
    for token in range(len(tokens.data)):
        text = symbols_of(tokens.text(token))
        for piece in {*_PIECE.findall(text), *([""] if _MARKED.search(text) else [])}:
            index[piece].append(token)
    return dict(index)
