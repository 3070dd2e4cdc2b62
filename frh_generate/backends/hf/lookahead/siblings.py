"""The one-pass lookahead: k candidates as k queries at the same position, over one shared cache."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from ....errors import ConceptError
from ....steering.base import LONGEST_CHAIN
from ..model.families import attention_windows, cache_argument, new_cache
from ..model.prompt import Prompt
from ..model.unwrapping import Model
from ..tuning.capture import Capture
from .rows import Lookahead
from .sibling_cache import SiblingCache
from .trunk import SplitModel, check_trunk, trunk_path


class SiblingLookahead(Lookahead):
    """Used alone, it prefills a cache of its own, and reads each new token in the same pass as the next candidates.

    A decoding loop calls `adopt` once and `advance` after each step, and so needs no forward pass of its own.
    """

    def __init__(self, model: Model, prompt: Prompt, capture: Capture | None = None) -> None:
        super().__init__(model, prompt)
        self._capture = capture
        self._dtype = model.dtype
        self._cache: Any = None
        check_trunk(model)
        self._last: tuple[Tensor, Tensor] | None = None  # the candidates in the spare slots, and their states
        self._next: Tensor | None = None  # the logits after the text in the cache

    @property
    def is_captured(self) -> bool:
        return self._capture is not None

    @property
    def has_position_limit(self) -> bool:
        return self._limit is not None

    def adopt(self, prefilled: Any, mask: Tensor, logits: Tensor | None = None) -> None:
        """Continue from a `DynamicCache` that holds the tokens under `mask`, and gave `logits`."""
        self._last, self._next = None, logits
        self._cache = SiblingCache(prefilled, attention_windows(self.model), mask, self._capture)
        build = partial(SplitModel, self.model, self._capture)
        # Not before the prefill: a quantised layer repacks itself on its first pass, and a twin would do so again.
        self._split = self._capture.keep(self.model, build) if self._capture else build()

    def hand_back(self) -> Any:
        if self._capture:
            self._capture.end()
        return self._cache.hand_back()

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        if self._cache is not None:
            self._cache.reorder_cache(parents)
        if self._last is not None:
            self._last = self._last[0][parents], self._last[1][parents.to(self._last[1].device)]

    def beside(self, prompts: list[list[int]]) -> Lookahead:
        prompt = Prompt.of(prompts, self.device)
        longer = max(prompt.mask.shape[1] - self.prompt.mask.shape[1], 0)
        return SiblingLookahead(self.model, prompt, self._capture and self._capture.second(longer))

    def next_logits(self, generated: Tensor) -> Tensor:
        followed = self._cache.length - self.prompt.mask.shape[1] if self._cache is not None else None
        if followed is None or (followed + 1 < generated.shape[1] and self._has_crossed(followed, generated)):
            state = self._prefill(generated)
            return self._split.logits(state)
        if followed == generated.shape[1]:
            assert self._next is not None
            return self._next
        if followed + 1 < generated.shape[1]:
            self._last = None
        return self.advance(generated)

    def advance(self, generated: Tensor, was_candidate: bool = False) -> Tensor:
        """Append the last of `generated`, and return the next logits.

        That takes a pass only if it was no candidate. Promising `was_candidate` saves waiting for the device to check.
        """
        if self._limit is not None and self.prompt.longest + generated.shape[1] > self._limit:
            raise ConceptError(f"The text has filled the model's context of {self._limit}. Lower max_new_tokens.")
        last, self._last, token = self._last, None, generated[:, -1:]
        if last is None or not (was_candidate or (last[0] == token).any(1).all()):
            candidates = token.expand_as(last[0]) if last and self._capture else token
            last = candidates, self._states(generated[:, :-1], candidates)
            self._last = None
        candidates, states = last
        winners = (candidates == token).int().argmax(1)
        self._cache.keep(winners)
        chosen = states.take_along_dim(winners.to(states.device)[:, None, None], dim=1)[:, 0]
        self._next = self._split.logits(chosen)
        return self._next

    def logits(self, states: Tensor) -> Tensor:
        return self._split.logits(states.to(self._dtype))

    def _along(self, generated: Tensor, chains: Tensor) -> Tensor:
        with self._cache.lent(chains.shape[1]):
            return self._pass(chains, unread=chains.shape[1])

    def _states(self, generated: Tensor, candidates: Tensor) -> Tensor:
        if self._cache is None:
            self._prefill(generated)
        if self._crosses_threshold(generated):
            states = self._read_again(generated, candidates)
        elif unread := self.prompt.mask.shape[1] + generated.shape[1] - self._cache.length:
            tokens = torch.cat([generated[:, -unread:], candidates], 1)
            self._reserve(tokens.shape[1])
            states = self._pass(tokens, unread)[:, unread:]
            self._cache.advance(unread)
        else:
            states = self._candidate_states(candidates)
        self._last = candidates, states
        return states

    def _prefill(self, generated: Tensor) -> Tensor:
        """[B, d]: the state at the end of the text."""
        cache, inputs = new_cache(self.model), self.prompt.inputs(self.model, generated)
        trunk = self.model.get_submodule(trunk_path(self.model))
        output = trunk(**inputs, **{str(cache_argument(self.model)): cache}, use_cache=True, return_dict=True)
        self.adopt(cache, inputs["attention_mask"])
        return self._split.states_of(output)[:, -1]

    def _candidate_states(self, candidates: Tensor) -> Tensor:
        if self._capture is None:
            self._reserve(candidates.shape[1])
            return self._pass(candidates)
        self._reserve(self._capture.slots - self._cache.length + candidates.shape[1])
        return self._capture.run(self._pass, candidates, *self._cache.recording())

    def _reserve(self, count: int) -> None:
        """Growing the cache drops the candidates in it, so there is always room for a chain as well."""
        self._cache.reserve(count + LONGEST_CHAIN)

    def _pass(self, tokens: Tensor, unread: int = 0) -> Tensor:
        """One forward pass over `unread` tokens of text and then candidates. It never waits for the device."""
        offsets = torch.arange(tokens.shape[1], device=tokens.device).clamp(max=unread)
        positions = self._cache.cursor + offsets - self._cache.padding
        masks = self._cache.masks(offsets, self._dtype)
        return self._split.states(self._cache, input_ids=tokens, attention_mask=masks, position_ids=positions)

    def _read_again(self, generated: Tensor, candidates: Tensor) -> Tensor:
        """The whole text and the candidates in one pass, so that every key has the candidates' rope frequencies."""
        inputs = self.prompt.inputs(self.model, torch.cat([generated, candidates], 1))
        total = inputs["attention_mask"].shape[1]
        text = total - candidates.shape[1]
        offsets = torch.arange(total, device=candidates.device).clamp(max=text)
        self._cache.reset()
        self._reserve(total)
        inputs["position_ids"] = inputs["position_ids"][:, offsets]
        inputs["attention_mask"] = self._cache.masks(offsets, self._dtype)
        states = self._split.states(self._cache, **inputs)
        self._cache.advance(text)
        if self._capture:
            self._capture.forget()
        return states[:, text:]
