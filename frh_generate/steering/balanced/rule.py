"""The default rule: a hint proposes, the lookahead chooses, and a dose says how hard.

Adjustments are in nats, and nearness and frame scores in standard deviations of a cosine with a random direction, so
the constants don't depend on the model's size. docs/method.md explains each step.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ...concepts.concept import Concept
from ..base import Decision, Look, Setting, Steering, is_allowed
from .avoiding import MISSPELT, ban, leading_to_words, misspellings
from .guide import guide_of
from .leaning import lean
from .pushing import pushed
from .repeats import MEMORY
from .reranking import read_ahead
from .state import State
from .tables import Tables
from .watching import is_exact, is_foreign, is_on_trial, watched

NEAR_AVOID = 6.0  # nats for each unit of weight, against a fully near token: a word that the text needs can still win
CHECKED = 2.5  # nats that the worst candidate gains, so that sampling mostly draws tokens that were looked at
ROUNDS = 4  # sets of k candidates that are tried while all are refused: each costs a pass
OPENING = 8  # tokens of a reply in another language that the model writes alone, or the English hint would draw it off
_RULED_OUT = -1e8  # a score under this is an earlier processor's ban


class Balanced(Steering):
    """A sequence without guidance has the state None."""

    def __init__(self, setting: Setting) -> None:
        self._setting = setting
        self._tables: Tables | None = None

    def start(self, concept: Concept | None, prompt: Sequence[int]) -> State | None:
        if concept is None:
            return None
        head = self._setting.head
        state = State.of(guide_of(concept, head, self._setting.strength), prompt)
        if (end := head.vocabulary.end_of_message(prompt)) is None:
            return state
        foreign = is_foreign(prompt[:end], head.vocabulary.tokens)
        return state._replace(is_chat=True, is_foreign=foreign, opening=OPENING * foreign)

    def advance(self, state: State | None, token: int) -> State | None:
        return state and state.after(token)

    def decide(self, states: list[Any], scores: Tensor, look: Look, is_last: bool) -> Decision:
        if not any(states):
            candidates = scores.topk(self._setting.k).indices
            return Decision(scores, candidates, torch.zeros_like(candidates, dtype=scores.dtype), states)
        guides = [state and state.guide for state in states]
        if self._tables is None or self._tables.guides != guides:
            self._tables = Tables(guides, self._setting)
        is_blind = self._setting.k == 1  # one candidate leaves nothing to choose, so the rule needs only logits
        step = _Step(self._setting, self._tables, states, scores, look, is_last or is_blind)
        return step.unchecked() if is_blind else step.rerank(*step.look_ahead())


class _Step:
    """One token's decision. A row's wish is the token that it ranks first with its hint, before any push or ban."""

    def __init__(
        self, setting: Setting, tables: Tables, states: list[Any], scores: Tensor, look: Look, is_last: bool
    ) -> None:
        self.setting, self.tables, self.scores, self.look, self.is_last = setting, tables, scores, look, is_last
        self.firsts = scores.argmax(1).tolist()  # the model's own choices
        self.states, at_risk = watched(states, scores, self.firsts, tables)
        self.exact = list(map(is_exact, states, self.firsts))
        self.leaned, hinted = lean(scores, self.states, self.exact, look, tables)
        self.wishes = self.leaned.argmax(1).tolist() if hinted else self.firsts
        self.pushed = pushed(self.leaned, self.states, self.wishes, self.exact, hinted, tables)
        self.proposed = self.pushed.clone()
        thwarted = ban(self.proposed, self.states, self.wishes, tables, is_last)
        self.wary: set[int] = set()  # the rows that shun near tokens at this step
        for row, state in enumerate(self.states):
            if row in thwarted:
                self._thwart(row, thwarted[row])
            elif at_risk[row] and state.alert and not is_on_trial(state, self.wishes[row]):
                self._shun(row)

    def unchecked(self) -> Decision:
        """The decision with no lookahead."""
        best, candidates = self.proposed.max(1, keepdim=True)
        rows = zip(self.states, candidates.tolist(), self.firsts, strict=True)
        noted = [s and s._replace(choice=None if c == first else c) for s, (c,), first in rows]
        before, leaned, pushed = (scores.gather(1, candidates) for scores in (self.scores, self.leaned, self.pushed))
        parts = torch.stack([leaned - before, best - pushed, torch.zeros_like(best)], 2)
        return Decision(self.proposed.where(best > _RULED_OUT, self.scores), candidates, parts[..., 2], noted, parts)

    def look_ahead(self) -> tuple[Tensor, Tensor]:
        """Candidates [B, k] of which one or more leads to no banned word, and their states [B, k, d]."""
        values, candidates = self.proposed.topk(self.setting.k)
        hidden = self.look.states(candidates)
        rows = [] if self.is_last else [row for row, state in enumerate(self.states) if state and state.avoided]
        for attempt in range(ROUNDS if rows else 0):
            if attempt:
                candidates = candidates.clone()
                values[rows], candidates[rows] = self.proposed[rows].topk(self.setting.k)
                hidden = self.look.states(candidates)
            allowed = candidates.where(is_allowed(values, values[:, :1]), -1).tolist()
            tried = {row: allowed[row] for row in rows}
            refused = leading_to_words(self.states, tried, hidden, self.look, self.setting.ends)
            if not refused:
                break
            for (row, token), word in refused.items():
                self.proposed[row, token] = -torch.inf
                if token == self.wishes[row] and word:
                    self._thwart(row, word)
            has_one = (self.proposed.gather(1, candidates) > values - MISSPELT / 2).any(1).tolist()
            if not (rows := [row for row in rows if not has_one[row]]):
                break
        return candidates, hidden

    def rerank(self, candidates: Tensor, hidden: Tensor) -> Decision:
        reading = read_ahead(self.states, self.exact, candidates, hidden, self.look, self.tables, self.setting)
        before, leaned, pushed, values = (
            scores.gather(1, candidates) for scores in (self.scores, self.leaned, self.pushed, self.proposed)
        )
        allowed = is_allowed(values, values.amax(1, keepdim=True))
        gains = (reading.gains - reading.gains.where(allowed, torch.inf).amin(1, keepdim=True)).where(allowed, 0)
        weights = [[min(max(map(abs, state.guide.weights)), 1.0) if state else 0.0] for state in self.states]
        checked = CHECKED * self.tables.tensor(weights) * allowed
        best, choices = self.proposed.scatter_add_(1, candidates, gains + checked).max(1, keepdim=True)
        # Where a grammar or a prefix function allows nothing but a banned word, it has the last say.
        scores = self.proposed.where(best > _RULED_OUT, self.scores)
        rows = zip(self.states, choices.tolist(), self.firsts, reading.shown, strict=True)
        noted = [s and s._replace(choice=None if c == first else c, shown=shown) for s, (c,), first, shown in rows]
        parts = torch.stack([leaned - before, values - pushed, gains], 2)
        return Decision(scores, candidates, reading.frame_scores, noted, parts)

    def _thwart(self, row: int, word: str) -> None:
        self.states[row] = self.states[row]._replace(alert=MEMORY)
        self.proposed[row] -= misspellings(self.states[row], word, self.wishes[row], self.tables)
        self._shun(row)

    def _shun(self, row: int) -> None:
        if row not in self.wary:
            self.wary.add(row)
            near = self.tables.near[row % len(self.tables.near)]
            self.proposed[row] -= NEAR_AVOID * (self.tables.by_term([self.states[row].guide.away])[0] * near).amax(0)
