"""The one-pass lookahead: k candidates as k queries at the same position, over one shared cache."""

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ....errors import ConceptError
from ....steering.base import Reader
from ..model.families import attention_windows, cache_argument, new_cache
from ..model.prompt import Prompt
from ..model.unwrapping import Model
from ..tuning.capture import Capture
from .passes import Passes
from .sibling_cache import HINTED, PLAIN, Branches, SiblingCache
from .trunk import SplitModel, trunk_path

_CHUNK = 256  # tokens that are caught up with in one pass, whose mask has a row for each


class Spare(NamedTuple):
    """What lies in the cache's spare slots."""

    candidates: Tensor  # [B, k], and -1 for those that weren't read
    states: Tensor  # [B, branches, k, d]
    logits: Tensor | None = None  # [B, branches, k, V], if they have been worked out


class SiblingLookahead(Passes):
    """Used alone, it reads nothing until it is asked. Then it prefills a cache of its own, or catches up.

    A decoding loop calls `adopt` once and `advance` after each step, and so needs no forward pass of its own.
    """

    def __init__(self, model: Model, prompt: Prompt, capture: Capture | None = None) -> None:
        super().__init__(model, prompt, capture)
        self._followed = 0  # generated tokens in the cache
        self._last: Spare | None = None
        # [B, branches, ·] after the text in the cache. Logits are worked out when they are first asked for.
        self._ends: Tensor | None = None
        self._next: Tensor | None = None

    @property
    def is_captured(self) -> bool:
        return self._capture is not None

    @property
    def has_position_limit(self) -> bool:
        return self._limit is not None

    def adopt(self, prefilled: Any, mask: Tensor, logits: Tensor | None = None) -> None:
        """Continue from a `DynamicCache` that holds the tokens under `mask`, and gave `logits`."""
        self._last, self._ends, self._next = None, None, None if logits is None else logits[:, None]
        self._followed = mask.shape[1] - self.prompt.mask.shape[1]
        self._cache = SiblingCache(prefilled, attention_windows(self.model), mask, self._capture)
        build = partial(SplitModel, self.model, self._capture)
        # Not before the prefill: a quantised layer repacks itself on its first pass, and a twin would do so again.
        self._split = self._capture.keep("model", self.model, build) if self._capture else build()

    def hand_back(self) -> Any:
        if self._capture:
            self._capture.end()
        return self._cache.hand_back()

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        if self._cache is not None:
            self._cache.reorder_cache(parents)
        if self._last is not None:
            self._last = Spare(self._last.candidates[parents], self._last.states[parents.to(self._last.states.device)])

    def beside(self, prompts: list[list[int]], most: int | None) -> Reader:
        prompt = Prompt.of(prompts, self.device)
        longer = max(prompt.mask.shape[1] - self.prompt.mask.shape[1], 0)
        return SiblingLookahead(self.model, prompt, self._capture and self._capture.second(longer))

    def next_state(self, generated: Tensor) -> Tensor:
        self._follow(generated)
        assert self._ends is not None
        return self._ends[:, 0]

    def next_logits(self, generated: Tensor) -> Tensor:
        self._follow(generated)
        return self._all_logits()[:, 0]

    def advance(self, generated: Tensor, was_candidate: bool = False) -> Tensor:
        """Append the last of `generated`, and return the next logits.

        That takes a pass only if it was no candidate. Promising `was_candidate` saves waiting for the device to check.
        """
        if self._limit is not None and self.prompt.longest + generated.shape[1] > self._limit:
            raise ConceptError(f"The text has filled the model's context of {self._limit}. Lower max_new_tokens.")
        self._append(generated, was_candidate)
        return self._all_logits()[:, 0]

    def logits_ahead(self, states: Tensor) -> Tensor:
        if self._last is None or self._limit is not None:  # the last position's candidates aren't in the spare slots
            return super().logits_ahead(states)
        candidates, held, logits = self._last
        if logits is None:
            logits = self._logits_of_read(held, candidates[:, None].expand(held.shape[:3]) >= 0)
            self._last = Spare(candidates, held, logits)
        return logits[:, 0, : states.shape[1]]

    def _all_logits(self) -> Tensor:
        if self._next is None:
            assert self._ends is not None
            self._next = super().logits_ahead(self._ends)
        return self._next

    def _follow(self, generated: Tensor) -> None:
        """Bring the cache up to the end of `generated`."""
        if self._cache is not None and self._followed + 1 == generated.shape[1]:
            self._append(generated)
        elif self._resume(generated):
            self._catch_up(generated[:, self._followed :], PLAIN)
            self._followed = generated.shape[1]

    def _resume(self, generated: Tensor) -> int:
        """Do what takes no pass over our own cache, and return how many of `generated` are still unread."""
        if self._cache is not None and self._followed < generated.shape[1]:
            self._keep(generated[:, self._followed, None])
        if self._cache is None or self._has_crossed(self._followed, generated):
            self._prefill(generated)
        return generated.shape[1] - self._followed

    def _prefill(self, generated: Tensor) -> None:
        """Where a lender has read the text already, only its last token is read again, for the state after it."""
        cache, inputs = new_cache(self.model), self.prompt.inputs(self.model, generated)
        mask, lent = inputs["attention_mask"], self.lender and self.lender()
        if lent is not None and not self._threshold and lent.get_seq_length() == mask.shape[1] > 1:
            for index, layer in enumerate(lent.layers):
                cache.update(layer.keys[:, :, :-1], layer.values[:, :, :-1], index)
            self.adopt(cache, mask[:, :-1])
            self._catch_up(inputs["input_ids"][:, -1:], PLAIN)
            self._followed += 1
            return
        trunk = self.model.get_submodule(trunk_path(self.model))
        output = trunk(**inputs, **{str(cache_argument(self.model)): cache}, use_cache=True, return_dict=True)
        self.adopt(cache, mask)
        self._ends = self._split.states_of(output)[:, -1:].clone()

    def _append(self, generated: Tensor, was_candidate: bool = False) -> None:
        if not self._keep(token := generated[:, -1:], was_candidate):
            self._states(generated[:, :-1], token)
            self._keep(token, True)

    def _keep(self, token: Tensor, was_candidate: bool = False) -> bool:
        """Count `token` [B, 1] as text, if it is in the spare slots in every row."""
        last, self._last = self._last, None
        if last is None or not (was_candidate or (last.candidates == token).any(1).all()):
            return False
        candidates, states, logits = last
        if candidates.shape[1] > 1:
            winners = (candidates == token).int().argmax(1)
            self._cache.move_first(winners, candidates.shape[1], states.shape[1])
            places = winners.to(states.device)[:, None, None, None]
            states = states.take_along_dim(places, 2)
            logits = None if logits is None else logits.take_along_dim(places, 2)
        for branch in (PLAIN, HINTED)[: states.shape[1]]:
            self._cache.advance(1, branch)
        self._ends, self._next = states[:, :, 0], None if logits is None else logits[:, :, 0]
        self._followed += 1
        return True

    def _catch_up(self, tokens: Tensor, branch: Branches, real: Tensor | None = None) -> None:
        """Add `tokens` [B, n] to one branch's text. `real` says which of them are no padding."""
        for start in range(0, tokens.shape[1], _CHUNK):
            part = tokens[:, start : start + _CHUNK]
            count = part.shape[1]
            self._reserve(count)
            if real is not None:
                self._cache.pad(real[:, start : start + count], branch)
            states = self._side_by_side(part, branch) if count == 1 else self._pass(part, count, branch)
            self._cache.advance(count, branch)
            self._ends, self._next, self._last = states[:, :, -1].clone(), None, None

    def _along(self, generated: Tensor, chains: Tensor, needed: Tensor | None = None) -> Tensor:
        with self._cache.lent(chains.shape[1]):
            return self._pass(chains, chains.shape[1], needed=self._worth_skipping(needed))[:, 0]

    def _states(self, generated: Tensor, candidates: Tensor, needed: Tensor | None = None) -> Tensor:
        last, count = self._last, candidates.shape[1]
        if last and self._followed == generated.shape[1] and torch.equal(last.candidates[:, :count], candidates):
            return last.states[:, 0, :count]  # an earlier look at this step has read them
        needed = self._worth_skipping(needed)
        if (unread := self._resume(generated)) > _CHUNK:
            self._follow(generated)
            unread = 0
        if self._crosses_threshold(generated):
            states = self._read_again(generated, candidates)
        elif unread or needed is not None:
            tokens = torch.cat([generated[:, generated.shape[1] - unread :], candidates], 1)
            self._reserve(tokens.shape[1])
            states = self._pass(tokens, unread, needed=needed)[:, :, unread:]
            self._cache.advance(unread, PLAIN)
        else:
            states = self._side_by_side(candidates, self._branches_for(*candidates.shape))
        read = candidates if needed is None else candidates.where(needed, -1)
        self._last, self._followed = Spare(read, states), generated.shape[1]
        return states[:, 0]

    def _branches_for(self, rows: int, count: int) -> Branches:
        return PLAIN
