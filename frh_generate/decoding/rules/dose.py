"""How hard to push each term now: a budget that fills with time, and that each mention draws on."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

MEMORY = 96  # tokens in which mentions count

START = 0.8  # the budget before the first token
OPENING = 32  # tokens in which the subject is being set
EARLY_RISE, LATE_RISE = 0.06, 0.025  # the budget's gain a token, during the opening and after it
EARLY_CEILING, LATE_CEILING = 1.5, 1.0
COST = 0.9  # of one mention
REST = 6  # tokens over which pressure returns after a mention; without it the words come as a list


class Dose(NamedTuple):
    pressure: Tensor  # [B, terms], around 1 when a mention is due
    excess: Tensor  # [B, terms], around 1 when the text has had a mention too many


def dose(mentions: Tensor, length: int, weights: Tensor) -> Dose:
    """`mentions` [B, terms, n] covers the last n of `length` generated tokens. Weights are 0 for terms not pushed."""
    count = mentions.shape[-1]
    places = torch.arange(length - count, length + 1, device=mentions.device)  # the next token's is last
    income = LATE_RISE * places + (EARLY_RISE - LATE_RISE) * places.clamp(max=OPENING)
    ceiling = torch.where(places <= OPENING, EARLY_CEILING, LATE_CEILING).where(places > 0, START)
    # Terms share the text, so each of several is due less often. A heavier one is due more often.
    pushed = (weights > 0).sum(1, keepdim=True).clamp(min=1)
    cost = COST * pushed / weights.clamp(min=1).sqrt()
    spent = cost[..., None] * F.pad(mentions, (0, 1)).flip(-1).cumsum(-1).flip(-1)
    # A budget held under a ceiling is the least, over past places, of the ceiling there and all changes since.
    budget = (ceiling + income[-1] - income - spent).amin(-1)
    recency = (1 - (length - 1 - places[:-1]) / REST).clamp(min=0)
    fresh = F.pad(2 * mentions * recency * (weights > 0)[..., None], (0, 1)).amax((1, 2)).clamp(max=1)
    pressure = weights * budget.clamp(min=0) * (1 - fresh[:, None])
    return Dose(pressure, weights.clamp(max=1) * (-budget / pushed).clamp(0, 1.5))
