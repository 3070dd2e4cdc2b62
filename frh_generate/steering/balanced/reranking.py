"""What the candidates' feature frames say of where each would lead."""

from typing import Any, NamedTuple

from torch import Tensor

from ..base import Look, Setting
from .avoiding import suspects
from .lexis import NEAR_FROM, NEAR_FULL
from .state import State
from .tables import Tables
from .watching import IN_PLAY

LOOK = 2.0  # nats for each deviation of a frame score, at pressure 1: it decides between candidates that both fit
AHEAD = 1.5  # times the log of the chance that the next word is allowed: a sure dead end costs about 6 nats
REACH = 6.0  # nats at pressure 1: three deviations between two candidates' frame scores, or that dead end


class Reading(NamedTuple):
    frame_scores: Tensor  # [B, k] deviations
    gains: Tensor  # [B, k] nats


def dosed(states: list[Any], look: Look, tables: Tables, setting: Setting) -> list[Any]:
    """The states, with what the last token's feature frame shows of each wanted term."""
    counts = [bool(state and state.booked and any(state.guide.toward)) for state in states]
    if not any(counts):
        return states
    deviations = (tables.frames[:, :, 0] * setting.unit_features(look.state())[:, None]).sum(2).tolist()
    rows = zip(states, counts, deviations, strict=True)
    return [state.showing(list(map(_shown, found))) if is_counted else state for state, is_counted, found in rows]


def reach(state: State, is_exact: bool) -> float:
    """The nats under the best token from which the lookahead could lift another past it."""
    return REACH * (sum(_pressure(state, is_exact)) + bool(state.alert and state.avoided))


def is_due(state: State, is_exact: bool) -> bool:
    """Whether a wanted term's frame counts at this step."""
    return any(_pressure(state, is_exact))


def read_ahead(
    states: list[State | None],
    exact: list[bool],
    candidates: Tensor,
    hidden: Tensor,
    look: Look,
    tables: Tables,
    setting: Setting,
) -> Reading:
    """`hidden` [B, k, d] has the state after each candidate."""
    features = setting.unit_features(hidden)
    deviations = (features @ tables.frames.flatten(1, 2).mT).unflatten(2, tables.frames.shape[1:3]).tolist()
    read = []
    for state, is_exact, tokens, found in zip(states, exact, candidates.tolist(), deviations, strict=True):
        read.append([_along_frames(state, is_exact, *pair) for pair in zip(tokens, found, strict=True)])
    frame_scores, gains = tables.tensor(read).float().unbind(2)
    if wary := [row for row, state in enumerate(states) if state and state.alert and state.avoided]:
        gains[wary] += way_clear(look.logits_ahead(hidden)[wary].softmax(2), suspects(states, tables)[wary])
    return Reading(frame_scores, gains)


def way_clear(chances: Tensor, banned: Tensor) -> Tensor:
    """[B, k] nats, from the `chances` [B, k, V] of the token after each candidate, and the `banned` [B, V] ones."""
    return AHEAD * (1 + IN_PLAY - (chances * banned[:, None]).sum(2)).log()


def _pressure(state: State, is_exact: bool) -> list[float]:
    due = zip(state.dose.pressure(state.guide.toward), state.guide.is_tone, strict=True)
    return [0 if is_exact or is_tone else amount for amount, is_tone in due]


def _shown(deviation: float) -> float:
    return min(max((deviation - NEAR_FROM) / (NEAR_FULL - NEAR_FROM), 0), 1)


def _along_frames(
    state: State | None, is_exact: bool, token: int, deviations: list[list[float]]
) -> tuple[float, float]:
    """A candidate's frame score and gain, from its deviations [P, r] along the frames' rows.

    Row 0 says whether a word could start after the candidate. If the candidate is token j - 1 of a word, row j says
    whether the model would go on with it.
    """
    if state is None:
        return 0.0, 0.0
    guide, starts, pressure = state.guide, [rows[0] for rows in deviations], _pressure(state, is_exact)
    gain = LOOK * sum(amount * start for amount, start in zip(pressure, starts, strict=False))
    seen = guide.matcher.feed(state.wanted, token)
    sequels = [] if seen.ended else [s for s in guide.sequels(seen.spot) if s.is_readable or seen.spot.pending]
    if not sequels:
        return sum(((w > 0) - (w < 0)) * start for w, start in zip(guide.weights, starts, strict=False)), gain
    fit = max(deviations[s.term][min(s.place, len(deviations[s.term]) - 1)] for s in sequels)
    opens = all(sequel.place == 1 for sequel in sequels)
    return fit, gain - opens * LOOK * max(pressure) * max(NEAR_FROM - fit, 0)
