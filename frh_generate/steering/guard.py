"""The ban on a word's last token, for a loop that may take any token and can't go back."""

import math
from typing import Any

import torch
from torch import Tensor

from ..checks.allowed import words_of
from .holders import enders, holders
from .text import Text
from .writer import Setting

CHECKED = 50  # of the best tokens, which is as many as `generate` samples from by default


def guard(text: Text, scores: Tensor, setting: Setting) -> Tensor:
    """[V] nats against each token with which the reply, if it stopped there, would fail a check.

    The best tokens are tried one by one. Any other is ruled out if it could be such a token.
    """
    costs, is_suspect = torch.zeros(setting.width), torch.zeros(setting.width, dtype=torch.bool)
    if text.is_aside(len(text.tokens)):
        return costs.to(setting.device)
    tokens, is_broken_off = setting.head.vocabulary.tokens, text.is_broken_off
    for ban in text.bans:
        whole = holders(words, tokens) if (words := words_of(ban.check)) else []
        suspects: Any = slice(None)
        if words and not is_broken_off:
            suspects = enders(words, tokens) if text.is_open else whole
        is_suspect[suspects], places = True, suspects if ban.cost == math.inf else whole
        costs[places] = costs[places].clamp(min=ban.cost)
    best = scores.topk(min(CHECKED, setting.width)).indices.tolist()
    best += [end for end in setting.ends if end < setting.width]
    tried = [token for token, counts in zip(best, is_suspect[best].tolist(), strict=True) if counts]
    costs[tried] = torch.tensor(list(map(text.cost_of_ending, tried)))
    return costs.to(setting.device)
