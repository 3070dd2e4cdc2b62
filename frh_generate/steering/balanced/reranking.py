"""What the candidates' feature vectors say of where each would lead."""

from torch import Tensor

from ..nearness import NEAR_FROM
from .dose import GAP
from .state import State

LOOK = 2.0  # nats for each deviation of a frame score, at pressure 1: it decides between candidates that both fit
REACH = 3.0  # nats at pressure 1, within which nine in ten of the candidates lie that their frames would lift


def due(state: State) -> list[float]:
    """The pressure with which each wanted term's frame counts. A tone has no word to lead up to.

    Frames lead up to the first mention. After it, or after two sentences without one, they only cost time.
    """
    is_early = len(state.recent) < 2 * GAP and not state.is_held
    terms = zip(state.dose.pressure(state.guide.toward), state.dose.totals, state.guide.is_tone, strict=True)
    return [pressure if is_early and total < 1 and not is_tone else 0 for pressure, total, is_tone in terms]


def read_ahead(state: State | None, tokens: list[int], features: Tensor) -> list[tuple[float, float]]:
    """Each candidate's frame score and gain, from the unit feature vectors [k, d] after them."""
    if state is None:
        return [(0.0, 0.0)] * len(tokens)
    wanted, avoided = (
        (features @ frames.flatten(0, 1).T).unflatten(1, frames.shape[:2]) for frames in state.guide.frames
    )
    return [_read(state, *own) for own in zip(tokens, wanted.tolist(), avoided[:, :, 0].sum(1).tolist(), strict=True)]


def _read(state: State, token: int, deviations: list[list[float]], avoided: float) -> tuple[float, float]:
    """`deviations` [P, r] are along the rows of the wanted terms' frames.

    Row 0 says whether a word could start after the candidate. If the candidate is token j - 1 of a word, row j says
    whether the model would go on with it.
    """
    guide, pressure, starts = state.guide, due(state), state.starts_after(token)
    gain = LOOK * sum(amount * rows[0] for amount, rows in zip(pressure, deviations, strict=True))
    sequels = [] if any(guide.mentions(starts)) else [sequel for sequel in guide.sequels(starts) if sequel.is_begun]
    if not sequels:
        return sum(rows[0] for rows in deviations) - avoided, gain
    fit = max(deviations[own.term][min(own.place, len(deviations[own.term]) - 1)] for own in sequels)
    opens = all(sequel.place == 1 for sequel in sequels)
    return fit, gain - opens * LOOK * max(pressure) * max(NEAR_FROM - fit, 0)
