"""`Rule`: the base of a user's own rule, and what runs one on a batch."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..concepts.concept import Concept
from ..errors import ConceptError
from .base import Decision, Look, Setting, Steering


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


class OwnRule(Steering):
    """A sequence's state is the user's state in a tuple, which is empty where there is no guidance."""

    def __init__(self, rule: Rule, setting: Setting) -> None:
        self._rule, self._setting = rule, setting
        self._reranks = getattr(rule.rerank, "__func__", None) is not Rule.rerank

    def start(self, concept: Concept | None, prompt: Sequence[int]) -> Any:
        return (self._rule.start(concept, list(prompt)),) if concept and self._setting.strength else ()

    def advance(self, state: Any, token: int) -> Any:
        return state and (self._rule.advance(state[0], token),)

    def decide(self, states: list[Any], scores: Tensor, look: Look, is_last: bool) -> Decision:
        guided = [(row, state[0]) for row, state in enumerate(states) if state]
        adjusted = scores.to("cpu", copy=True)
        for row, state in guided:
            adjusted[row] = self._checked("adjust", self._rule.adjust(state, adjusted[row]), scores.shape[1])
        adjusted = adjusted.to(scores.device).masked_fill_(scores.isneginf(), -torch.inf)
        candidates = adjusted.topk(self._setting.k).indices
        gains = torch.zeros(candidates.shape)
        if self._reranks:
            tokens, features = candidates.cpu(), self._setting.unit_features(look.states(candidates)).cpu()
            for row, state in guided:
                found = self._rule.rerank(state, tokens[row].clone(), features[row])
                gains[row] = self._checked("rerank", found, self._setting.k)
        gains = gains.to(scores.device)
        if adjusted.scatter_add_(1, candidates, gains).isneginf().all(1).any():
            raise ConceptError(f"{type(self._rule).__name__} has ruled out every token.")
        return Decision(adjusted, candidates, gains, states)

    def _checked(self, method: str, result: object, length: int) -> Tensor:
        name = f"{type(self._rule).__name__}.{method}"
        if not isinstance(result, Tensor) or result.shape != (length,):
            got = f"shape {tuple(result.shape)}" if isinstance(result, Tensor) else type(result).__name__
            raise ConceptError(f"{name} must return a tensor of shape ({length},), got {got}.")
        if not (result < torch.inf).all():
            raise ConceptError(f"{name} returned NaN or +inf.")
        return result
