"""The default rule: propose a concept's words where they fit, look ahead for where they will, and dose.

Adjustments are in nats, and nearness and frame scores in standard deviations of a cosine with a random direction, so
the constants don't depend on the model's size. docs/method.md explains each step.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...concepts.concept import Concept
from ..base import Decision, Look, Setting, Steering, is_allowed
from .avoiding import MISSPELT, ban, leading_to_words, misspellings, suspects
from .guide import guide_of
from .pushing import pushed
from .state import State, is_alarming
from .leaning import amounts, leaned
from .repeats import MEMORY
from .tables import Tables

IN_PLAY = 3.0
WAKE = 99.0
AHEAD = 1.5
LOOK_HINT = 1.0
NEAR_AVOID = 6.0  # nats for each unit of weight, against a fully near token: a word that the text needs can still win
LOOK = 2.0  # nats for each deviation of a frame score, at pressure 1: it decides between candidates that both fit
LOOK_AWAY = 1.0  # the same for an avoided term: lower, since bans do most of that work
SURE = 3.0  # deviations at which the model is ready to go on with a begun word: chance gives one in a thousand
CHECKED = 2.5  # nats that the worst candidate gains, so that sampling mostly draws tokens that were looked at
ROUNDS = 4  # sets of k candidates that are tried while all are refused: each costs a pass
_RULED_OUT = -1e8  # a score under this is an earlier processor's ban


class Balanced(Steering):
    """A sequence without guidance has the state None."""

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._tables: Tables | None = None

    def start(self, concept: Concept | None, prompt: Sequence[int]) -> State | None:
        return State.of(guide_of(concept, self._setting.head, self._setting.strength), prompt) if concept else None

    def advance(self, state: State | None, token: int) -> State | None:
        return state and state.after(token)

    def decide(self, states: list[Any], scores: Tensor, look: Look, is_last: bool) -> Decision:
        if not any(states):
            candidates = scores.topk(self._setting.k).indices
            return Decision(scores, candidates, torch.zeros_like(candidates, dtype=scores.dtype), states)
        guides = [state and state.guide for state in states]
        if self._tables is None or self._tables.guides != guides:
            self._tables = Tables(guides, self._setting)
        step = _Step(self._setting, self._tables, list(states), scores, look, is_last)
        return step.rerank(*step.look_ahead())


class _Step:
    """One token's decision. A row's wish is the token that it ranks first before any push or ban."""

    def __init__(self, setting: Setting, tables: Tables, states: list[Any], scores: Tensor, look: Look, is_last: bool) -> None:
        self.setting, self.tables, self.states, self.scores, self.is_last = setting, tables, states, scores, is_last
        self.look = look
        self.firsts = scores.argmax(1).tolist()  # the model's own choices
        self._watch()
        exact = [_is_exact(state, first) for state, first in zip(states, self.firsts, strict=True)]
        weights = list(map(amounts, states, exact))
        wanted = [any(pair) for pair in weights]
        hinted = look.hinted(wanted) if any(wanted) else None
        self.leaned, self.wishes = scores, self.firsts
        self.has_hint = hinted.rows if hinted else [False] * len(states)
        if hinted:
            weights = [pair if has else (0.0, 0.0) for pair, has in zip(weights, hinted.rows, strict=True)]
            self.leaned = scores + leaned(hinted, tables.tensor(weights).float())
            self.wishes = self.leaned.argmax(1).tolist()
        self.exact = exact
        self.pushed = pushed(self.leaned, states, self.wishes, tables, exact, hinted)
        self.proposed = self.pushed.clone()
        thwarted = ban(self.proposed, states, self.wishes, tables, is_last)
        self.wary: set[int] = set()  # the rows that shun near tokens at this step
        for row, state in enumerate(states):
            if row in thwarted:
                self._thwart(row, thwarted[row])
            elif state and state.alert and not _is_on_trial(state, self.wishes[row]):
                self._shun(row)

    def look_ahead(self) -> tuple[Tensor, Tensor]:
        """Candidates [B, k] of which one or more leads to no banned word, and their states [B, k, d]."""
        look, (values, candidates) = self.look, self.proposed.topk(self.setting.k)
        hidden = look.states(candidates)
        rows = [] if self.is_last else [row for row, state in enumerate(self.states) if state and state.guide.banned]
        for attempt in range(ROUNDS if rows else 0):
            if attempt:
                candidates = candidates.clone()
                values[rows], candidates[rows] = self.proposed[rows].topk(self.setting.k)
                hidden = look.states(candidates)
            allowed = candidates.where(is_allowed(values, values[:, :1]), -1).tolist()
            tried = {row: allowed[row] for row in rows}
            refused = leading_to_words(self.states, tried, hidden, look, self.setting.ends)
            if not refused:
                break
            for (row, token), word in refused.items():
                self.proposed[row, token] = -torch.inf
                if token == self.wishes[row]:
                    self._thwart(row, word)
            has_one = (self.proposed.gather(1, candidates) > values - MISSPELT / 2).any(1).tolist()
            if not (rows := [row for row in rows if not has_one[row]]):
                break
        return candidates, hidden

    def rerank(self, candidates: Tensor, hidden: Tensor) -> Decision:
        tables, features = self.tables, self.setting.unit_features(hidden)
        deviations = (features @ tables.frames.flatten(1, 2).mT).unflatten(2, tables.frames.shape[1:3])
        values = self.proposed.gather(1, candidates)
        allowed = is_allowed(values, values.amax(1, keepdim=True))
        tokens, found = candidates.tolist(), deviations.tolist()
        scales = [0 if e else LOOK_HINT if h else 1 for e, h in zip(self.exact, self.has_hint, strict=True)]
        rows = zip(self.states, scales, tokens, found, strict=True)
        read = [[_read_ahead(state, scale, *pair) for pair in zip(*row, strict=True)] for state, scale, *row in rows]
        frame_scores, gains = tables.tensor(read).float().unbind(2)
        if AHEAD and any(state and state.alert for state in self.states):
            chances = self.look.logits(hidden.flatten(0, 1)).softmax(1).unflatten(0, candidates.shape)
            away = tables.by_term([state.guide.away if state and state.alert else [] for state in self.states]).clamp(max=1)
            risky = torch.maximum(suspects([s if s and s.alert else None for s in self.states], tables).float(), (away * tables.near).amax(1))
            gains += AHEAD * (1.02 - (chances * risky[:, None]).sum(2)).log()
        weights = [[min(max(map(abs, state.guide.weights)), 1.0) if state else 0.0] for state in self.states]
        gains = gains - gains.where(allowed, torch.inf).amin(1, keepdim=True) + CHECKED * tables.tensor(weights)
        gains = gains.where(allowed, 0)
        hint, family = (a.gather(1, candidates) - b.gather(1, candidates) for a, b in ((self.leaned, self.scores), (self.proposed, self.pushed)))
        parts = torch.stack([hint, family, gains], 2)
        best, choices = self.proposed.scatter_add_(1, candidates, gains).max(1, keepdim=True)
        # Where a grammar or a prefix function allows nothing but a banned word, it has the last say.
        scores = self.proposed.where(best > _RULED_OUT, self.scores)
        noted = [
            state and state._replace(choice=None if choice == first else choice, shown=dict(zip(own, ([min(max(r[0] / SURE - 1, 0), 1) for r in c] [: len(state.guide.weights)] for c in seen))))
            for state, (choice,), first, own, seen in zip(self.states, choices.tolist(), self.firsts, tokens, found, strict=True)
        ]
        return Decision(scores, candidates, frame_scores, noted, parts)

    def _watch(self) -> None:
        """Until the model shows a sign of an avoided subject, its text is left alone."""
        if not any(state and any(state.guide.away) for state in self.states):
            return
        allowed = self.scores.where(is_allowed(self.scores, self.scores.amax(1, keepdim=True)), torch.nan)
        centred = allowed - allowed.nanmean(1, keepdim=True)
        standard = (centred / centred.square().nanmean(1, keepdim=True).sqrt()).nan_to_num(0, 0, 0)
        deviations = (self.tables.anchors @ standard[:, :, None]).amax((1, 2)).tolist()
        for row, (state, first, deviation) in enumerate(zip(self.states, self.firsts, deviations, strict=True)):
            if state and any(state.guide.away):
                state = state._replace(in_play=state.in_play or deviation >= IN_PLAY)
                is_seen = deviation >= WAKE or (not _is_on_trial(state, first) and is_alarming(state.guide, [first]))
                self.states[row] = state._replace(alert=MEMORY) if is_seen else state

    def _thwart(self, row: int, word: str) -> None:
        self.states[row] = self.states[row]._replace(alert=MEMORY)
        self.proposed[row] -= misspellings(self.states[row], word, self.wishes[row], self.tables)
        self._shun(row)

    def _shun(self, row: int) -> None:
        if row not in self.wary:
            self.wary.add(row)
            near = self.tables.near[row % len(self.tables.near)]
            self.proposed[row] -= NEAR_AVOID * (self.tables.by_term([self.states[row].guide.away])[0] * near).amax(0)


def _is_exact(state: State | None, first: int) -> bool:
    """Whether the model is writing code or a number, in which a wanted term has no place."""
    if state is None:
        return False
    text = state.guide.tokens.read(first)
    return state.code.is_open or state.code.after(text).is_open or text.strip()[:1].isdigit()


def _is_on_trial(state: State, token: int) -> bool:
    """The lookahead judges a token that is a banned word so far: `carp` may be the start of `carpenter`."""
    return bool(state.avoided and state.avoided.matcher.feed(state.spot, token).spot.whole)


def _read_ahead(state: State | None, scale: float, token: int, deviations: list[list[float]]) -> tuple[float, float]:
    """A candidate's frame score and gain, from its deviations [P, r] along the frames' rows.

    Row 0 says whether a word could start after the candidate. If the candidate is token j - 1 of a word, row j says
    whether the model would go on with it.
    """
    if state is None:
        return 0.0, 0.0
    guide, starts = state.guide, [rows[0] for rows in deviations]
    pressure = [scale * p * (not t) for p, t in zip(state.dose.pressure(guide.toward), guide.is_tone)]
    amounts = [LOOK * p - LOOK_AWAY * min(a, 1) * bool(state.alert) for p, a in zip(pressure, guide.away, strict=True)]
    gain = sum(amount * start for amount, start in zip(amounts, starts, strict=False))
    seen = guide.matcher.feed(state.wanted, token)
    sequels = [] if seen.ended else [s for s in guide.sequels(seen.spot) if s.is_readable or seen.spot.pending]
    if not sequels:
        return sum(((w > 0) - (w < 0)) * start for w, start in zip(guide.weights, starts, strict=False)), gain
    fit = max(deviations[s.term][min(s.place, len(deviations[s.term]) - 1)] for s in sequels)
    opens = all(sequel.place == 1 for sequel in sequels)
    return fit, gain - opens * LOOK * max(pressure) * max(SURE - fit, 0)
