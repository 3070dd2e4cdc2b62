"""How far the scores move toward those of the hinted branch, and past them."""

import torch
from torch import Tensor

from ..base import Hinted, Look
from .dose import GAP
from .repeats import MEMORY
from .state import State
from .tables import Tables

CONTRAST = 0.7  # the share of the hint's effect that is added again at pressure 1: at 0, a model often ignores it
PLAUSIBLE = 3.0  # nats under the hinted branch's best token, within which a token makes sense there


def lean(
    scores: Tensor, states: list[State | None], exact: list[bool], look: Look, tables: Tables
) -> tuple[Tensor, Hinted | None]:
    """`scores` [B, V] with the hint's effect, and the branch's reading if any row has one."""
    amounts = list(map(_amounts, states, exact))
    wanted = list(map(any, amounts))
    if not any(wanted) or not (hinted := look.hinted(wanted)):
        return scores, None
    share, contrast = (tables.tensor(amounts).float() * tables.tensor(hinted.rows)[:, None]).split(1, 1)
    only_lowers = tables.tensor([[not (state and _raises(state))] for state in states])
    return scores + hint_effect(hinted.plain, hinted.hinted, share, contrast, only_lowers, tables.echoes), hinted


def hint_effect(
    plain: Tensor, hinted: Tensor, share: Tensor, contrast: Tensor, only_lowers: Tensor, echoes: Tensor
) -> Tensor:
    """[B, V] nats, from the two branches' log-probabilities and each row's amounts [B, 1]."""
    effect = (hinted - plain).nan_to_num(0, 0, 0)
    effect = effect.clamp(max=0).where(only_lowers, effect)
    # A token that makes no sense gains nothing on the best one, however much the hint has raised it.
    limited = torch.minimum(effect, effect.gather(1, hinted.argmax(1, keepdim=True)))
    change = share * effect + contrast * effect.where(plausible(hinted), limited)
    return change.clamp(max=0).where(echoes, change)


def plausible(hinted: Tensor) -> Tensor:
    return hinted > hinted.amax(1, keepdim=True) - PLAUSIBLE


def _raises(state: State) -> bool:
    """Once an avoided subject has passed, what its hint would raise is talk of having left it out."""
    return bool(any(state.guide.toward) or state.in_play or state.alert > MEMORY - GAP)


def _amounts(state: State | None, is_exact: bool) -> tuple[float, float]:
    """The share of the way to the hinted scores, from 0 to 1, and how far to go past them. A tone is always due.

    Going past them would raise English words, so a reply in another language doesn't.
    """
    if state is None or state.opening:
        return 0.0, 0.0
    guide = state.guide
    away = max(guide.away) * bool(state.alert)
    due = zip(guide.is_tone, guide.toward, state.dose.pressure(guide.toward), strict=True)
    need = 0 if is_exact else max(weight if is_tone else pressure for is_tone, weight, pressure in due)
    return min(max(0 if is_exact else max(guide.toward), away), 1), CONTRAST * max(need, away) * (not state.is_foreign)
