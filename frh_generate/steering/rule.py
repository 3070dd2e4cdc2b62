"""`Rule`: the base of a user's own rule, and what runs one on a batch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..concepts.concept import Concept
from ..errors import ConceptError
from .writer import Adjusted, Hinted, Setting, Writer


class Rule:
    """A decoding rule of your own, for `rule=`. Override `adjust`, `rerank` or both.

    Each method sees one sequence, with float32 tensors on the CPU. Keep what you know of the sequence in its state and
    not in the rule, which sequences and threads share. Return a new state and never change one: beams share them.
    """

    def start(self, concept: Concept, prompt: list[int]) -> Any:
        """The state of a sequence before its first new token. By default, that is its concept."""
        return concept

    def advance(self, state: Any, token: int) -> Any:
        """The state after a token has been chosen."""
        return state

    def adjust(self, state: Any, scores: Tensor) -> Tensor:
        """New scores [vocabulary] for the next token. The k best become the candidates."""
        return scores

    def rerank(self, state: Any, candidates: Tensor, features: Tensor) -> Tensor:
        """What to add to the scores of the `candidates` [k], in nats.

        `features` [k, d] has the unit feature vector after each: the last row of its feature frame, and the only row
        in which the candidates' frames differ.
        """
        return torch.zeros(len(candidates))


class OwnRule(Writer):
    """A sequence's state is the user's state in a tuple, since that may be None."""

    def __init__(self, rule: Rule, setting: Setting) -> None:
        super().__init__(setting)
        self._rule, self._reranks = rule, getattr(rule.rerank, "__func__", None) is not Rule.rerank

    def start(self, concept: Concept, prompt: Sequence[int]) -> Any:
        return (self._rule.start(concept, list(prompt)),)

    def advance(self, state: Any, token: int) -> Any:
        return (self._rule.advance(state[0], token),)

    def adjust(self, states: list[Any], scores: Tensor, hinted: Hinted | None) -> Adjusted:
        adjusted = scores.to("cpu", copy=True)
        for row, state in enumerate(states):
            if state:
                adjusted[row] = self._checked("adjust", self._rule.adjust(state[0], adjusted[row]), scores.shape[1])
        return Adjusted(
            self._with_a_token(scores, adjusted.to(scores.device).masked_fill_(scores.isneginf(), -torch.inf))
        )

    def reranks(self, state: Any) -> bool:
        return self._reranks

    def rerank(self, states: list[Any], scores: Tensor, candidates: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        tokens, features = candidates.cpu(), self.setting.unit_features(hidden).cpu()
        gains = torch.zeros(candidates.shape)
        for row, state in enumerate(states):
            if state:
                found = self._rule.rerank(state[0], tokens[row].clone(), features[row])
                gains[row] = self._checked("rerank", found, self.setting.k)
        gains = gains.to(scores.device)
        return self._with_a_token(scores, scores.scatter_add(1, candidates, gains)), gains

    def _with_a_token(self, before: Tensor, after: Tensor) -> Tensor:
        if (after.isneginf().all(1) & ~before.isneginf().all(1)).any():
            raise ConceptError(f"{type(self._rule).__name__} has ruled out every token.")
        return after

    def _checked(self, method: str, result: object, length: int) -> Tensor:
        name = f"{type(self._rule).__name__}.{method}"
        if not isinstance(result, Tensor) or result.shape != (length,):
            got = f"shape {tuple(result.shape)}" if isinstance(result, Tensor) else type(result).__name__
            raise ConceptError(f"{name} must return a tensor of shape ({length},), got {got}.")
        if not (result < torch.inf).all():
            raise ConceptError(f"{name} returned NaN or +inf.")
        return result
