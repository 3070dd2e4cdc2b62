"""The ban on a word's last token, for a loop that may take any token and can't go back."""

import math
from collections import defaultdict
from weakref import WeakKeyDictionary

import regex
import torch
from torch import Tensor

from ..checks.base import Passage
from ..checks.folding import fold
from ..checks.words import Words
from ..head.tokens import Tokens
from .reply import Reply
from .writer import Setting

CHECKED = 50  # of the best tokens, which is as many as `generate` samples from by default
_PIECE = regex.compile(r"[\p{Cased}\p{Arabic}\p{Hebrew}]+|\d+|\S")

_indexes: WeakKeyDictionary[Tokens, dict[str, list[int]]] = WeakKeyDictionary()
_holders: WeakKeyDictionary[Words, tuple[Tokens, list[int]]] = WeakKeyDictionary()


def guard(reply: Reply, scores: Tensor, setting: Setting) -> Tensor:
    """[V] nats against each token with which the reply, if it stopped there, would fail a check.

    The best tokens are tried one by one. Any other is ruled out if it could be such a token.
    """
    costs = torch.zeros(setting.width)
    if not reply.bans or reply.is_aside(len(reply.tokens)):
        return costs.to(setting.device)
    is_open, is_suspect = reply.is_open, torch.zeros(setting.width, dtype=torch.bool)
    for ban in filter(reply.counts, reply.bans):
        holders = _holding(ban.check, setting.head.vocabulary.tokens) if isinstance(ban.check, Words) else None
        is_anywhere = holders is None or is_open
        is_suspect[slice(None) if is_anywhere else holders] = True
        places = slice(None) if is_anywhere and ban.cost == math.inf else holders or []
        costs[places] = costs[places].clamp(min=ban.cost)
    best = scores.topk(min(CHECKED, setting.width)).indices.cpu()
    tried = [*best[is_suspect[best]].tolist(), *(end for end in setting.ends if is_open and end < setting.width)]
    costs[tried] = torch.tensor(list(map(reply.cost_of_ending, tried)))
    return costs.to(setting.device)


def _holding(words: Words, tokens: Tokens) -> list[int]:
    """The tokens that have one of the words in them."""
    if words not in _holders or _holders[words][0] is not tokens:
        index, firsts = _index(tokens), {piece for word in words.folded for piece in _PIECE.findall(word)[:1]}
        sharing = {token for piece in firsts for token in index.get(piece, ())} | set(index[""])
        _holders[words] = tokens, [token for token in sharing if words.scan(Passage(tokens.text(token)), 0).found]
    return _holders[words][1]


def _index(tokens: Tokens) -> dict[str, list[int]]:
    """The tokens by each run of letters or digits in them, and by each other character. "" has those with markup."""
    if tokens not in _indexes:
        index: dict[str, list[int]] = defaultdict(list, {"": []})
        for token in range(len(tokens.data)):
            text = fold(tokens.text(token))
            for piece in {*_PIECE.findall(text), *([""] if regex.search(r"\w[*~`<]+\w", text) else [])}:
                index[piece].append(token)
        _indexes[tokens] = dict(index)
    return _indexes[tokens]
