"""How far the scores move toward those of the hinted branch, and past them."""

import torch
from torch import Tensor

from ..base import Hinted
from .state import State

CONTRAST = 0.7  # the share of the hint's own effect that is added again while a term is due
PLAUSIBLE = 3.0  # nats under the hinted branch's best token, within which a token makes sense there
FLOOR = 1.0
TONE_C = 1.0
AWAY_C = 1.0


def amounts(state: State | None, is_exact: bool) -> tuple[float, float]:
    """The share of the way to the hinted scores, from 0 to 1, and how far to go past them."""
    if state is None:
        return 0.0, 0.0
    guide = state.guide
    away = max(guide.away) * bool(state.alert)
    toward = 0 if is_exact else max(guide.toward)
    due = zip(guide.is_tone, guide.toward, state.dose.pressure(guide.toward), strict=True)
    need = 0 if is_exact else max(TONE_C * weight if is_tone else pressure for is_tone, weight, pressure in due)
    return min(max(FLOOR * toward, need, away), 1), CONTRAST * max(need, AWAY_C * away)


def leaned(hinted: Hinted, weights: Tensor) -> Tensor:
    """[B, V] nats, for `weights` [B, 2] from `amounts`. No token that makes no sense gains on the best one."""
    effect = (hinted.hinted - hinted.plain).nan_to_num(0, 0, 0)
    best = effect.gather(1, hinted.hinted.argmax(1, keepdim=True))
    return weights[:, :1] * effect + weights[:, 1:] * effect.where(plausible(hinted), torch.minimum(effect, best))


def plausible(hinted: Hinted, within=None) -> Tensor:
    return hinted.hinted > hinted.hinted.amax(1, keepdim=True) - (within or PLAUSIBLE)
