"""How far the scores move toward those of the hinted text, and past them."""

import torch
from torch import Tensor

from .state import State

CONTRAST = 0.7  # the share of the hint's effect that is added again at pressure 1: at 0, a model often ignores it
PLAUSIBLE = 3.0  # nats under the hinted text's best token, within which a token makes sense there


def amounts(state: State) -> tuple[float, float]:
    """The share of the way to the hinted scores, from 0 to 1, and how far to go past them. A tone is always due.

    Going past them would raise English words, so a reply in another language doesn't.
    """
    target = state.target
    if state.is_held:
        return 0.0, 0.0
    if target.only_names:  # going past such a hint makes the reply a list of them
        return 1.0, 0.0
    due = zip(target.is_tone, target.toward, state.dose.pressure(target.toward), strict=True)
    need = max((weight if is_tone else pressure for is_tone, weight, pressure in due), default=None)
    weight = max(target.toward or target.away.values())
    return min(weight, 1), CONTRAST * (weight if need is None else need) * (not state.is_foreign)


def hint_effect(plain: Tensor, hinted: Tensor, share: Tensor, contrast: Tensor | None, echoes: Tensor) -> Tensor:
    """[B, V] nats, from the two texts' logits and each row's amounts [B, 1]."""
    effect = hinted.log_softmax(1).sub_(plain.log_softmax(1)).nan_to_num_(0, 0, 0)
    change = share * effect
    if contrast is not None:
        # A token that makes no sense gains nothing on the best one, however much the hint has raised it.
        limited = torch.minimum(effect, effect.gather(1, hinted.argmax(1, keepdim=True)))
        change += effect.where(plausible(hinted), limited).mul_(contrast)
    return change.masked_fill_(echoes & (change > 0), 0)


def plausible(hinted: Tensor) -> Tensor:
    return hinted > hinted.amax(1, keepdim=True) - PLAUSIBLE
