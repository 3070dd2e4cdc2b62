"""The hidden state that each candidate token would produce, by the slow ways that suit any model."""

import copy
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from ....steering.base import Reader
from ..model.families import accepts, cache_argument, new_cache, position_limit, rope_threshold
from ..model.prompt import Prompt
from ..model.states import read_through
from ..model.twin import twin
from ..model.unwrapping import Model


class Lookahead:
    """Follows the texts of one call. This base class has no cache, and reads each text again at each step."""

    lender: Callable[[], Any] | None = None  # gives a cache that another loop fills with the same texts, while it lives
    _newest: Tensor  # [B, V]: the logits at the end of the last pass
    _end: tuple[int, Tensor, Tensor] | None = None  # a number of generated tokens, and the state and logits after them

    def __init__(self, model: Model, prompt: Prompt) -> None:
        self.model, self.prompt = model, prompt
        self._limit, self._threshold = position_limit(model), rope_threshold(model)

    def __call__(self, generated: Tensor, candidates: Tensor, needed: Tensor | None = None) -> Tensor:
        """[B, k, d]: what the head would read after the prompt, `generated` [B, t] and each of `candidates` [B, k].

        Where `needed` [B, k] is false, the state may be anything.
        """
        if self._limit is not None and self.prompt.longest + generated.shape[1] >= self._limit:
            return self._at_the_last_position(generated, candidates, self._limit)
        return self._states(generated, candidates, needed)

    @property
    def device(self) -> torch.device:
        return self.prompt.mask.device

    @property
    def room(self) -> float:
        return self._limit or math.inf

    def beside(self, prompts: list[list[int]], most: int | None) -> Reader:
        return type(self)(self.model, Prompt.of(prompts, self.device))

    def next_state(self, generated: Tensor) -> Tensor:
        return self._at_end(generated)[0]

    def next_logits(self, generated: Tensor) -> Tensor:
        return self._at_end(generated)[1]

    def prompt_tokens(self) -> list[list[int]]:
        return self.prompt.tokens()

    def along(self, generated: Tensor, chains: Tensor, needed: Tensor | None = None) -> Tensor:
        """[B, n, d]: the same after each start of `chains` [B, n]. It follows a call with the same `generated`."""
        start = self.prompt.longest + generated.shape[1]
        if self._limit is not None and start + chains.shape[1] > self._limit:
            return self._zeros(chains)
        if self._threshold is not None and start <= self._threshold < start + chains.shape[1]:
            return Lookahead._along(self, generated, chains)
        return self._along(generated, chains, needed)

    def logits(self, states: Tensor) -> Tensor:
        """[n, d] to [n, V]."""
        return self.model.get_output_embeddings()(states.to(self.model.dtype))

    def logits_ahead(self, states: Tensor) -> Tensor:
        """[B, k, d] to [B, k, V], for the states that the last call gave."""
        return self.logits(states.flatten(0, -2)).unflatten(0, states.shape[:-1])

    def reorder(self, parents: Tensor) -> None:
        """Let each row continue the text of row `parents[row]`, as beam search does."""
        self.prompt = self.prompt.rows(parents)

    def _at_end(self, generated: Tensor) -> tuple[Tensor, Tensor]:
        if self._end is None or self._end[0] != generated.shape[1]:
            self._end = generated.shape[1], self._read_to_end(generated), self._newest
        return self._end[1:]

    def _read_to_end(self, generated: Tensor) -> Tensor:
        return self._last_state(**self.prompt.inputs(self.model, generated), use_cache=False)

    def _states(self, generated: Tensor, candidates: Tensor, needed: Tensor | None = None) -> Tensor:
        return self._recompute(self.prompt, generated, candidates)

    def _along(self, generated: Tensor, chains: Tensor, needed: Tensor | None = None) -> Tensor:
        inputs = self.prompt.inputs(self.model, torch.cat([generated, chains], 1))
        return self._read(**inputs, use_cache=False)[:, -chains.shape[1] :]

    def _zeros(self, tokens: Tensor) -> Tensor:
        width = self.model.get_output_embeddings().in_features
        return torch.zeros(*tokens.shape, width, dtype=self.model.dtype, device=tokens.device)

    def _crosses_threshold(self, generated: Tensor) -> bool:
        return self.prompt.longest + generated.shape[1] == self._threshold

    def _has_crossed(self, followed: int, generated: Tensor) -> bool:
        """Whether keys that were cached after `followed` generated tokens have the wrong rope frequencies by now."""
        return self._threshold is not None and followed <= self._threshold - self.prompt.longest < generated.shape[1]

    def _at_the_last_position(self, generated: Tensor, candidates: Tensor, limit: int) -> Tensor:
        """A full row can still predict a token, but can't read it. Its states are zero, which rules take as a tie."""
        states = self._zeros(candidates)
        for row in (self.prompt.lengths + generated.shape[1] < limit).nonzero().flatten().tolist():
            states[row] = self._recompute(self.prompt.unpadded(row), generated[row, None], candidates[row, None])[0]
        return states

    def _recompute(self, prompt: Prompt, generated: Tensor, candidates: Tensor) -> Tensor:
        texts = (torch.cat([generated, column], 1) for column in candidates.split(1, dim=1))
        return torch.stack([self._last_state(**prompt.inputs(self.model, t), use_cache=False) for t in texts], 1)

    @cached_property
    def _twin(self) -> Model:
        return twin(self.model)

    def _last_state(self, **inputs: Any) -> Tensor:
        return self._read(**inputs)[:, -1]

    def _read(self, **inputs: Any) -> Tensor:
        """[B, T, d]: what the head reads at each token."""
        if not accepts(self.model, "position_ids"):
            inputs.pop("position_ids", None)
        states, self._newest = read_through(self._twin, **inputs)
        return states


class RowLookahead(Lookahead):
    """Gives each candidate a batch row, over a copy of the cache."""

    _cache: Any = None
    _followed = 0  # generated tokens in the cache

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        if self._cache is not None:
            self._cache.reorder_cache(parents)

    def _read_to_end(self, generated: Tensor) -> Tensor:
        if self._cache is None or self._has_crossed(self._followed, generated):
            self._cache = new_cache(self.model)
            state = self._last_state(**self.prompt.inputs(self.model, generated), **self._with(self._cache))
        else:
            for end in range(self._followed, generated.shape[1]):
                state = self._feed(self._cache, self.prompt, generated[:, : end + 1])
        self._followed = generated.shape[1]
        return state

    def _states(self, generated: Tensor, candidates: Tensor, needed: Tensor | None = None) -> Tensor:
        if self._crosses_threshold(generated):
            self._cache = None
            return super()._states(generated, candidates)
        self._at_end(generated)
        rows = torch.arange(len(candidates), device=candidates.device).repeat_interleave(candidates.shape[1])
        fork = copy.deepcopy(self._cache)
        fork.reorder_cache(rows)
        tokens = torch.cat([generated[rows], candidates.reshape(-1, 1)], 1)
        return self._feed(fork, self.prompt.rows(rows), tokens).unflatten(0, candidates.shape)

    def _along(self, generated: Tensor, chains: Tensor, needed: Tensor | None = None) -> Tensor:
        fork, text = copy.deepcopy(self._cache), torch.cat([generated, chains], 1)
        ends = range(generated.shape[1] + 1, text.shape[1] + 1)
        return torch.stack([self._feed(fork, self.prompt, text[:, :end]) for end in ends], 1)

    def _feed(self, cache: Any, prompt: Prompt, tokens: Tensor) -> Tensor:
        """Add the last of `tokens` to the cache. The model's own hook applies its family's way with masks."""
        inputs = prompt.inputs(self.model, tokens)
        prepared = self._twin.prepare_inputs_for_generation(
            tokens[:, -1:],
            attention_mask=inputs["attention_mask"],
            position_ids=inputs["position_ids"][:, -1:],
            is_first_iteration=False,
            **self._with(cache),
        )
        return self._last_state(**prepared)

    def _with(self, cache: Any) -> dict[str, Any]:
        return {str(cache_argument(self.model)): cache, "use_cache": True}
