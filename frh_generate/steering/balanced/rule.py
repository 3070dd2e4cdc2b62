"""The default rule: a hint and a push propose tokens, their frames choose among them, and a dose says how hard.

Adjustments are in nats, and nearness and frame scores in standard deviations of a cosine with a random direction, so
the constants don't depend on the model's size. docs/method.md explains each step.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from ...concepts.concept import Concept
from ..writer import Adjusted, Hinted, Setting, Writer
from .guide import Guide
from .kinds import Kinds, kinds_of
from .leaning import amounts, hint_effect
from .pushing import Push, pulls
from .reranking import REACH, due, read_ahead
from .state import State


class Balanced(Writer):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._guides: dict[Concept, Guide] = {}

    def start(self, concept: Concept, prompt: Sequence[int]) -> State:
        if concept not in self._guides:
            self._guides[concept] = Guide(concept, self.setting)
        return State.of(self._guides[concept], prompt, self.setting.head.vocabulary)

    def advance(self, state: State, token: int) -> State:
        return state.after(token)

    def adjust(self, states: list[State | None], scores: Tensor, hinted: Hinted | None) -> Adjusted:
        """Nothing here waits for the device."""
        hint = self._hint(states, scores, hinted) if hinted else None
        leaned = scores if hint is None else scores + hint
        pushes = self._pushes(states, scores, leaned, hinted)
        return Adjusted(leaned if pushes is None else leaned + pushes, hint)

    def reach(self, state: State) -> float:
        return REACH * sum(due(state))

    def rerank(
        self, states: list[State | None], scores: Tensor, candidates: Tensor, hidden: Tensor
    ) -> tuple[Tensor, Tensor]:
        rows = zip(states, candidates.tolist(), self.setting.unit_features(hidden).cpu(), strict=True)
        frame_scores, gains = self.setting.tensor([read_ahead(*row) for row in rows]).float().unbind(2)
        values, reach = scores.gather(1, candidates), [[self.reach(state) if state else 0] for state in states]
        counts = (values > values[:, :1] - self.setting.tensor(reach)) & self._is_prose(scores)
        gains = (gains - gains.where(counts, torch.inf).amin(1, keepdim=True)).where(counts, 0)
        return scores.scatter_add(1, candidates, gains), frame_scores

    def _hint(self, states: list[State | None], scores: Tensor, hinted: Hinted) -> Tensor:
        rows = [amounts(state) if state else (0.0, 0.0) for state in states]
        share, contrast = (self.setting.tensor(rows).float() * self._is_prose(scores)).split(1, 1)
        echoes = torch.stack([state.guide.echoes if state else self.setting.control for state in states])
        return hint_effect(hinted.plain, hinted.hinted, share, contrast, echoes)

    def _pushes(
        self, states: list[State | None], scores: Tensor, leaned: Tensor, hinted: Hinted | None
    ) -> Tensor | None:
        groups = defaultdict(list)
        for row, state in enumerate(states):
            if state and state.guide.toward and not state.is_held:
                groups[state.guide].append((row, state, Push.of(state, bool(hinted and hinted.rows[row]))))
        if not groups:
            return None
        tensor, letters, change = self.setting.tensor, self._kinds.letters, torch.zeros_like(scores)
        for guide, group in groups.items():
            rows, pressure = tensor([row for row, _, _ in group]), tensor([push.pressure for *_, push in group])
            is_led, in_word, glue = tensor([[p.is_led, s.in_word, p.glue] for _, s, p in group]).float().split(1, 1)
            pull = pulls(guide, pressure.float(), is_led > 0, hinted.hinted[rows] if hinted else None)
            # A new word would cut short the one that the model is writing, or be glued to it.
            wish = leaned[rows].argmax(1, keepdim=True)
            is_barred = (in_word > 0) & (letters | letters[wish]) | self._kinds.tails[wish]
            change[rows] = pull.masked_fill_(is_barred, 0) - glue * letters
        cells = [(row, *cell) for group in groups.values() for row, _, push in group for cell in push.tokens.items()]
        if cells:
            places, values = tensor([cell[:2] for cell in cells]).unbind(1), tensor([float(cell[2]) for cell in cells])
            change.index_put_(places, values.where(values > 0, change[places] + values))
        return change * self._is_prose(scores)

    def _is_prose(self, scores: Tensor) -> Tensor:
        """[B, 1] bool: the model isn't about to write a number or to open code, in which a concept has no place."""
        return ~self._kinds.exact[scores.argmax(1, keepdim=True)]

    @cached_property
    def _kinds(self) -> Kinds:
        return Kinds(*map(self.setting.wide, kinds_of(self.setting.head.vocabulary.tokens)))
