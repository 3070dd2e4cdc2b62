"""The hinted branch inside the one-pass lookahead: it shares the cache up to the hint, and each pass after it."""

import math
from os.path import commonprefix
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ....errors import ConceptError
from ....steering.base import LONGEST_CHAIN, Reader
from ..model.families import attention_windows
from ..model.prompt import Prompt
from .sibling_cache import BOTH, HINTED, PLAIN, Branches
from .siblings import SiblingLookahead

_GRACE = 8  # tokens for which the branch is kept up unasked, as it is through a number


class _Fork(NamedTuple):
    shared: Tensor  # [B, T] bool: the tokens of the plain prompts that the hinted ones begin with
    rest: Prompt  # what follows them


class PairedLookahead(SiblingLookahead):
    """The two texts' tokens lie in the cache in the order in which they were read, and a mask keeps them apart."""

    _fork: _Fork | None = None  # until the branch is first asked for
    _hinted = -1  # the generated tokens that the branch has read
    _asked = -math.inf  # their number when it was last asked for
    _most = math.inf  # generated tokens with which the shared cache stays exact

    def beside(self, prompts: list[list[int]], most: int | None) -> Reader:
        """A window, or a limit on positions, counts slots. If the texts could reach one, the branch stays apart."""
        limit = min(filter(None, (self._limit, self._threshold, *attention_windows(self.model))), default=math.inf)
        room = limit - max(self.prompt.mask.shape[1], *map(len, prompts)) - LONGEST_CHAIN
        if (most or math.inf) > room:
            return super().beside(prompts, most)
        self._most = room
        pairs: Any = zip(self.prompt.tokens(), prompts, strict=True)
        counts = [len(commonprefix([plain, hinted[:-1]])) for plain, hinted in pairs]
        real = self.prompt.mask.bool()
        shared = real & (real.cumsum(1) <= torch.tensor(counts).to(self.device)[:, None])
        self._fork = _Fork(shared, Prompt.of([ids[n:] for ids, n in zip(prompts, counts, strict=True)], self.device))
        if self._capture:
            self._capture.extend(self._fork.rest.mask.shape[1] + (most or 0))
        return _Hinted(self)

    def reorder(self, parents: Tensor) -> None:
        super().reorder(parents)
        if self._fork:
            self._fork = _Fork(self._fork.shared[parents], self._fork.rest.rows(parents))

    def hinted_logits(self, generated: Tensor) -> Tensor:
        self._follow(generated)
        if self._hinted < generated.shape[1]:
            ends, logits, tokens, real = self._ends, self._all_logits(), generated[:, self._hinted :], None
            if fork := self._fork:
                self._cache.fork(fork.shared)
                tokens = torch.cat([fork.rest.content, generated], 1)
                real = torch.nn.functional.pad(fork.rest.mask.bool(), (0, generated.shape[1]), value=True)
            self._catch_up(tokens, HINTED, real)
            self._ends, self._next = ends, torch.cat([logits, self._all_logits()], 1)
            self._fork, self._hinted = None, generated.shape[1]
        self._asked = generated.shape[1]
        return self._all_logits()[:, 1]

    def _resume(self, generated: Tensor) -> int:
        if generated.shape[1] > self._most:
            raise ConceptError("The text has outgrown the length that generate was given. Raise max_new_tokens.")
        return super()._resume(generated)

    def _branches_for(self, rows: int, count: int) -> Branches:
        """Where candidates are not cheap, as in a large batch, the hinted branch reads only the winners."""
        is_live = self._hinted == self._followed < self._asked + _GRACE
        return BOTH if is_live and (count == 1 or self.is_cheap(rows * count)) else PLAIN

    def _keep(self, token: Tensor, was_candidate: bool = False) -> bool:
        has_both = self._last is not None and self._last.states.shape[1] == len(BOTH)
        is_kept = super()._keep(token, was_candidate)
        self._hinted += is_kept and has_both
        return is_kept


class _Hinted(NamedTuple):
    owner: PairedLookahead

    def next_logits(self, generated: Tensor) -> Tensor:
        return self.owner.hinted_logits(generated)

    def reorder(self, parents: Tensor) -> None:
        """The owner's rows are this branch's."""
