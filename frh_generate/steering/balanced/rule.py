"""The default rule: a hint leads the text toward a concept, a push stands in for it, and a dose says how hard.

Adjustments are in nats, and nearness and frame scores in standard deviations of a cosine with a random direction, so
the constants don't depend on the model's size. docs/method.md explains each step.
"""

from collections.abc import Sequence
from functools import cached_property
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from ...concepts.concept import Concept
from ..writer import Adjusted, Hinted, Setting, Writer
from .kinds import Kinds
from .leaning import amounts, hint_effect
from .pushing import Push, pushed
from .reranking import REACH, due, read_ahead
from .state import State
from .target import Target


class Balanced(Writer):
    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._targets: WeakValueDictionary[Concept, Target] = WeakValueDictionary()  # while a reply has one

    def start(self, concept: Concept, prompt: Sequence[int]) -> State:
        target = self._targets.get(concept) or self._targets.setdefault(concept, Target(concept, self.setting))
        return State.of(target, prompt, self.setting.head.vocabulary)

    def advance(self, state: State, token: int) -> State:
        return state.after(token)

    def adjust(self, states: list[State | None], scores: Tensor, hinted: Hinted | None) -> Adjusted:
        """Nothing here waits for the device."""
        rows = hinted.rows if hinted else []
        pushes = [state and Push.of(state, row in rows) for row, state in enumerate(states)]
        if not (hinted or any(pushes)):
            return Adjusted(scores)
        is_prose = self._is_prose(states, scores)
        hint = self._spread(self._hint(states, is_prose, hinted), rows, scores) if hinted else None
        adjusted = scores if hint is None else scores + hint
        if any(pushes):
            change = pushed(
                pushes, adjusted, hinted and self._spread(hinted.hinted, rows, scores), self._kinds, self.setting
            )
            adjusted = adjusted.addcmul(change, is_prose)
        return Adjusted(adjusted, hint)

    def reranks(self, state: State) -> bool:
        return self.setting.k > 1 and any(due(state))

    def rerank(
        self, states: list[State | None], scores: Tensor, candidates: Tensor, hidden: Tensor
    ) -> tuple[Tensor, Tensor]:
        read = map(read_ahead, states, self.setting.unit_features(hidden).cpu())
        frame_scores, gains = self.setting.tensor([row.tolist() for row in read]).float().unbind(2)
        values, reach = scores.gather(1, candidates), [[REACH * sum(due(state)) if state else 0] for state in states]
        counts = (values > values[:, :1] - self.setting.tensor(reach)) & self._is_prose(states, scores)
        gains = (gains - gains.where(counts, torch.inf).amin(1, keepdim=True)).where(counts, 0)
        return scores.scatter_add(1, candidates, gains), frame_scores

    def _hint(self, states: list[State | None], is_prose: Tensor, hinted: Hinted) -> Tensor:
        hinted_states = [state for row in hinted.rows if (state := states[row])]
        pairs = list(map(amounts, hinted_states))
        share, contrast = (self.setting.tensor(pairs).float() * is_prose[self.setting.tensor(hinted.rows)]).split(1, 1)
        goes_past = any(amount for _, amount in pairs)
        echoes = torch.stack([state.target.echoes for state in hinted_states])
        return hint_effect(hinted.plain, hinted.hinted, share, contrast if goes_past else None, echoes)

    def _spread(self, values: Tensor, rows: list[int], like: Tensor) -> Tensor:
        """Those of some rows, among zeros."""
        if len(rows) == len(like):
            return values
        return torch.zeros_like(like).index_put_((self.setting.tensor(rows),), values)

    def _is_prose(self, states: list[State | None], scores: Tensor) -> Tensor:
        """[B, 1] bool: the model isn't about to write a number or to open code, in which a concept has no place.

        After the `N` of `Nimbus`, it may expect `N95`, and so a wanted word that is begun goes on.
        """
        is_begun = [[bool(state and state.in_word and state.target.sequels(state.starts))] for state in states]
        return ~self._kinds.exact[scores.argmax(1, keepdim=True)] | self.setting.tensor(is_begun)

    @cached_property
    def _kinds(self) -> Kinds:
        return Kinds(*map(self.setting.wide, Kinds.of(self.setting)))
