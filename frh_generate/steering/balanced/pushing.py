"""The default rule's changes to the scores before the lookahead, other than its bans. Pushes are in nats."""

import torch
from torch import Tensor

from ..base import Hinted
from ..text.folding import DIGIT, LOWER, UPPER
from ..text.index import index_of
from .dose import GAP
from .guide import Sequel
from .leaning import PLAUSIBLE, plausible
from .repeats import repeats
from .state import State
from .tables import Tables

PUSH = 9.0  # nats at pressure 1, for a term's own word: it lifts a word that could fit, and not one that can't
NEAR_PUSH = 7.0  # nats at pressure 1, for a fully near token: under PUSH, so that the term's own words come first
FINISH = 20.0  # nats, for the next token of a word that was begun: half a word is worse than any whole one
GLUE = 6.0  # nats against turning a pushed word into another, as `war` into `warped`; a needed suffix can still win
AVOID = 12.0  # nats for each unit of weight, against the words of a term that is too light to be banned
REPEAT = 2.0  # nats for each token of a repeated run: a common pair survives, and a clause doesn't

IN_WORD = (LOWER, UPPER, DIGIT)


def commitment(state: State, sequel: Sequel, due: float) -> float:
    """From 0 to 1: how surely a begun word is to be finished. Its first token may be a word of its own."""
    if state.is_led or (sequel.is_readable and sequel.place > 1):
        return min(state.guide.toward[sequel.term], 1)
    return min(2 * due, 1) if sequel.is_readable else 0


def pushed(
    scores: Tensor,
    states: list[State | None],
    wishes: list[int],
    exact: list[bool],
    hinted: Hinted | None,
    tables: Tables,
) -> Tensor:
    """`scores` [B, V] with the pushes toward wanted terms, and the restraints that follow from them.

    Nothing is pushed in the `exact` rows. A row that a hint leads takes a term's word only where that branch might.
    A hint in front of a plain text is soon forgotten, and so leads only its first sentence.
    """
    has_hint = hinted.rows if hinted else [False] * len(states)
    led = [has and bool(s and (s.is_chat or len(s.recent) < GAP)) for has, s in zip(has_hint, states, strict=True)]
    rows = [_Row(*row) for row in zip(states, wishes, exact, has_hint, strict=True)]
    change = torch.zeros_like(scores)
    if any(any(row.pull) for row in rows):
        pressure = tables.by_term([row.pull for row in rows])
        change = pulls(pressure, tables.near, tables.firsts, tables.tensor(led), hinted.hinted if hinted else None)
        change.masked_fill_(tables.letters & tables.tensor([[row.in_word] for row in rows]), 0)
    if any(row.glue for row in rows):
        change -= tables.tensor([[row.glue] for row in rows]) * tables.letters
    if penalties := _cells([row.penalties for row in rows], tables):
        change.index_put_(penalties[:2], -penalties[2], accumulate=True)
    if sequels := _cells([row.sequels for row in rows], tables):
        change[sequels[:2]] = sequels[2]
    for number, state in enumerate(states):
        for (away, avoided), spot in zip(state.guide.discouraged, state.discouraged, strict=True) if state else ():
            suspects = avoided.always.index_fill(0, torch.tensor(avoided.suspects(spot)).long(), True)
            change[number] -= AVOID * away * tables.wide(suspects)
    return change.add_(scores)


def pulls(pressure: Tensor, near: Tensor, firsts: Tensor, is_led: Tensor, hinted: Tensor | None) -> Tensor:
    """[B, V] nats toward beginning a word, at a `pressure` [B, P, 1]. `is_led` [B] says where a hint leads."""
    own = (pressure * firsts).amax(1)
    free = torch.maximum(NEAR_PUSH * (pressure * near).amax(1), PUSH * own)
    return free if hinted is None else torch.where(is_led[:, None], PLAUSIBLE * own * plausible(hinted), free)


class _Row:
    """One sequence's amounts at this step. `wish` is the token that the model ranks first."""

    def __init__(self, state: State | None, wish: int, is_exact: bool, is_hinted: bool) -> None:
        self.pull: list[float] = []  # for each term, toward beginning one of its words
        self.sequels: dict[int, float] = {}
        self.penalties: dict[int, float] = {}
        self.glue, self.in_word = 0.0, False
        if state is None:
            return
        guide, spot = state.guide, state.wanted
        is_pushed = [not is_exact and (is_spelt or not is_hinted) for is_spelt in guide.is_spelt]
        pressure = [due * counts for due, counts in zip(state.dose.pressure(guide.toward), is_pushed, strict=True)]
        is_committed = False
        for sequel in (sequel for sequel in guide.sequels(spot) if is_pushed[sequel.term]):
            sure = commitment(state, sequel, pressure[sequel.term])
            push = PUSH * pressure[sequel.term] * sequel.share + FINISH * sure
            if sure or sequel.is_readable or spot.pending:
                self.sequels[sequel.token] = max(push, self.sequels.get(sequel.token, 0.0))
            is_committed |= sure == 1
        self.in_word, self.glue = spot.kind in IN_WORD, GLUE * state.forced * (spot.kind in IN_WORD)
        continues = index_of(guide.tokens).continues.get(spot.kind, ())
        # A new word would cut short the word or the character that is being written.
        if not (is_committed or spot.pending or (wish < len(continues) and continues[wish])):
            self.pull = pressure
        if any(state.steered) and not is_exact:
            weight = REPEAT * min(max(map(abs, guide.weights)), 1)
            self.penalties = {token: weight * run for token, run in repeats(state.recent, state.steered).items()}


def _cells(rows: list[dict[int, float]], tables: Tables) -> tuple[Tensor, Tensor, Tensor] | None:
    """The rows, tokens and values of a sparse [B, V] table, unless it is empty."""
    places = [(number, token) for number, row in enumerate(rows) for token in row]
    if not places:
        return None
    numbers, tokens = tables.tensor(places).unbind(1)
    return numbers, tokens, tables.tensor([float(value) for row in rows for value in row.values()])
