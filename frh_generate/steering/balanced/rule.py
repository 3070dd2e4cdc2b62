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
from .avoiding import MISSPELT, ban, leading_to_words, may_lead_to_word, misspellings
from .guide import guide_of
from .leaning import lean
from .narrowing import narrowed
from .pushing import pushed
from .repeats import MEMORY
from .reranking import REACH, dosed, is_due, reach, read_ahead
from .state import State
from .tables import Tables
from .watching import is_exact, is_foreign, is_on_trial, watched

NEAR_AVOID = 6.0  # nats for each unit of weight, against a fully near token: a word that the text needs can still win
CHECKED = 2.5  # nats that the worst candidate gains, so that sampling mostly draws tokens that were looked at
ROUNDS = 4  # sets of k candidates that are tried while all are refused: each costs a pass
OPENING = 8  # tokens of a reply in another language that the model writes alone, or the English hint would draw it off
RULED_OUT = -1e8  # a score under this is an earlier processor's ban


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
        if len(distinct := set(filter(None, guides))) == 1:  # its tables serve any number of rows
            guides = list(distinct)
        if self._tables is None or self._tables.guides != guides:
            self._tables = Tables(guides, self._setting)
        if self._setting.k == 1:  # one candidate leaves nothing to choose, so the rule needs only logits
            return _Step(self._setting, self._tables, states, scores, look, is_last=True).decide()
        states = dosed(states, look, self._tables, self._setting)
        return _Step(self._setting, self._tables, states, scores, look, is_last).decide()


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

    def decide(self) -> Decision:
        values, candidates = self.proposed.topk(self.setting.k)
        is_open = list(map(self._is_open, self.states, self.exact, values.tolist(), candidates.tolist()))
        frame_scores = gains = torch.zeros_like(values)
        is_open, hidden = self._narrowed(values, candidates, is_open)
        if self.setting.is_traced or any(is_open):
            candidates, hidden = self._look_ahead(values, candidates, is_open, hidden)
            shown = [own or self.setting.is_traced for own in is_open]
            read = [state if own else None for state, own in zip(self.states, shown, strict=True)]
            reading = read_ahead(read, self.exact, candidates, hidden, self.look, self.tables, self.setting)
            values, frame_scores = self.proposed.gather(1, candidates), reading.frame_scores
            counts = is_allowed(values, values.amax(1, keepdim=True)) & self.tables.tensor(is_open)[:, None]
            gains = (reading.gains - reading.gains.where(counts, torch.inf).amin(1, keepdim=True)).where(counts, 0)
        if self.setting.k > 1:
            checked = self.tables.tensor([[_checked(state)] for state in self.states])
            self.proposed.scatter_add_(1, candidates, gains + checked * is_allowed(values, values.amax(1, True)))
        best, choices = self.proposed.max(1, keepdim=True)
        # Where a grammar or a prefix function allows nothing but a banned word, it has the last say.
        scores = self.proposed.where(best > RULED_OUT, self.scores)
        rows = zip(self.states, choices.tolist(), self.firsts, strict=True)
        noted = [s and s._replace(choice=None if c == first else c) for s, (c,), first in rows]
        if not self.setting.is_traced:
            return Decision(scores, candidates, frame_scores, noted)
        before, leaned, pushed = (scores.gather(1, candidates) for scores in (self.scores, self.leaned, self.pushed))
        parts = torch.stack([leaned - before, values - pushed, gains], 2)
        return Decision(scores, candidates, frame_scores, noted, parts)

    def _is_open(self, state: State | None, is_exact: bool, values: list[float], tokens: list[int]) -> bool:
        """Whether the lookahead could change a row's token."""
        if state is None or len(tokens) == 1:
            return False
        near = [token for token, value in zip(tokens, values, strict=True) if values[0] - value < REACH]
        is_risky = not self.is_last and any(may_lead_to_word(state, token) for token in near)
        return is_risky or values[0] - values[1] < reach(state, is_exact)

    def _narrowed(self, values: Tensor, candidates: Tensor, is_open: list[bool]) -> tuple[list[bool], Tensor | None]:
        """The rows that are still open after a cheaper look, and the candidates' states if they serve for those.

        A settled row's winner becomes its first candidate.
        """
        if not self.setting.takes_best or self.setting.is_traced or self.is_last or not any(is_open):
            return is_open, None
        calm = (row for row, own in enumerate(is_open) if own and not is_due(self.states[row], self.exact[row]))
        best, top = candidates[:, 0].tolist(), values[:, 0].tolist()
        if not (rows := [row for row in calm if best[row] == self.wishes[row] and top[row] > RULED_OUT]):
            return is_open, None
        whole = [own and row not in rows for row, own in enumerate(is_open)]
        look = self.look, self.tables, self.setting
        winners, hidden = narrowed(self.states, rows, whole, values, candidates, *look)
        for row, place in winners.items():
            if self.states[row].alert:
                candidates[row, [0, place]] = candidates[row, [place, 0]]
                self.proposed[row, candidates[row, 0]] = top[row] + 1
        still = [own and row not in winners for row, own in enumerate(is_open)]
        return still, hidden if still == whole else None

    def _read(self, candidates: Tensor, is_open: list[bool]) -> Tensor:
        """[B, k, d]. The other rows read only their best token, which spares the next step a pass of its own."""
        needed = [[True] + [own or self.setting.is_traced] * (self.setting.k - 1) for own in is_open]
        return self.look.states(candidates, self.tables.tensor(needed))

    def _look_ahead(
        self, values: Tensor, candidates: Tensor, is_open: list[bool], hidden: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Candidates [B, k] of which one or more leads to no banned word, and their states [B, k, d]."""
        hidden = self._read(candidates, is_open) if hidden is None else hidden
        rows = [row for row, state in enumerate(self.states) if is_open[row] and state.avoided and not self.is_last]
        for attempt in range(ROUNDS if rows else 0):
            if attempt:
                candidates = candidates.clone()
                values[rows], candidates[rows] = self.proposed[rows].topk(self.setting.k)
                hidden = self._read(candidates, is_open)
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

    def _thwart(self, row: int, word: str) -> None:
        self.states[row] = self.states[row]._replace(alert=MEMORY)
        self.proposed[row] -= misspellings(self.states[row], word, self.wishes[row], self.tables)
        self._shun(row)

    def _shun(self, row: int) -> None:
        if row not in self.wary:
            self.wary.add(row)
            near = self.tables.near[row % len(self.tables.near)]
            self.proposed[row] -= NEAR_AVOID * (self.tables.by_term([self.states[row].guide.away])[0] * near).amax(0)


def _checked(state: State | None) -> float:
    """A text whose avoided subject hasn't come up is sampled as it would be unguided."""
    if state is None or not (state.alert or any(state.guide.toward)):
        return 0.0
    return CHECKED * min(max(map(abs, state.guide.weights)), 1.0)
