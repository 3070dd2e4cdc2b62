"""Greedy decoding needs only each row's best token, which a look at fewer candidates can often prove."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..base import Look, Setting, is_allowed
from .avoiding import leading_to_words, suspects
from .reranking import AHEAD, way_clear
from .tables import Tables
from .watching import IN_PLAY

_CLOSE = 0.75  # nats under a wary row's best token, within which others are read. It changes the cost, and no token.
_FEW = 4  # rows for which a second pass would cost more than reading every candidate in the first
_MOST = AHEAD * math.log(1 + IN_PLAY)  # that a candidate can gain from a clear way


class Narrowed(NamedTuple):
    winners: dict[int, int]  # the place of the winning candidate, in each row that is settled
    hidden: Tensor  # [B, k, d], or [B, 1, d] if only the best tokens were read


def narrowed(
    states: list[Any],
    rows: list[int],
    whole: list[bool],
    values: Tensor,
    candidates: Tensor,
    look: Look,
    tables: Tables,
    setting: Setting,
) -> Narrowed:
    """Try to settle `rows`, in which no wanted term is due. The same pass reads all candidates of the `whole` rows.

    A long avoided list has a word for nearly any token to begin, so most steps of most rows come here.
    """
    wary = [row for row in rows if states[row].alert]
    needed = tables.tensor([[True] + [own] * (setting.k - 1) for own in whole])
    needed[wary] |= values[wary, :1] - values[wary] < (_CLOSE if len(states) > _FEW else math.inf)
    count = setting.k if needed[:, 1:].any() else 1
    hidden = look.states(candidates[:, :count], needed[:, :count])

    tokens = candidates.where(needed & is_allowed(values, values[:, :1]), -1).tolist()
    refused = leading_to_words(states, {row: tokens[row][:count] for row in rows}, hidden, look, setting.ends)
    winners = {row: 0 for row in rows if (row, tokens[row][0]) not in refused}
    if not (wary := [row for row in wary if row in winners]):
        return Narrowed(winners, hidden)

    cells = [(row, place) for row in wary for place, token in enumerate(tokens[row]) if token >= 0]
    numbers, places = tables.tensor(cells).unbind(1)
    chances = look.logits_ahead(hidden)[numbers, places].softmax(1)
    gains = torch.full_like(values, _MOST)
    gains[numbers, places] = way_clear(chances[:, None], suspects(states, tables)[numbers])[:, 0]
    is_out = tables.tensor([[(row, token) in refused for token in own] for row, own in enumerate(tokens)])
    best = (values + gains).masked_fill(is_out, -torch.inf).argmax(1).tolist()
    found = {row: best[row] if row in wary else 0 for row in winners}
    return Narrowed({row: place for row, place in found.items() if tokens[row][place] >= 0}, hidden)
