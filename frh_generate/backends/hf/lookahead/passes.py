"""The forward passes of the one-pass lookahead, each of which writes to the spare slots of its cache."""

from collections.abc import Hashable
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ....steering.base import LONGEST_CHAIN
from ..model.prompt import Prompt
from ..model.unwrapping import Model
from ..tuning.capture import Capture
from ..tuning.skipping import skipping
from .rows import Lookahead
from .sibling_cache import PLAIN, Branches
from .trunk import SplitModel, check_trunk

_FREE_ON_CPU, _FREE_ON_GPU = 32, 128  # tokens in a pass up to which reading the weights sets its time


def _free_tokens(model: Model, device: torch.device) -> int:
    """With only AVX2, torch multiplies half-precision weights by one token at a time."""
    if device.type != "cpu":
        return _FREE_ON_GPU
    is_half = model.dtype in (torch.float16, torch.bfloat16) and not getattr(model, "is_quantized", False)
    return 1 if is_half and torch.backends.cpu.get_cpu_capability() == "AVX2" else _FREE_ON_CPU


class Passes(Lookahead):
    _split: SplitModel

    def __init__(self, model: Model, prompt: Prompt, capture: Capture | None = None) -> None:
        super().__init__(model, prompt)
        self._capture, self._dtype = capture, model.dtype
        self._cache: Any = None
        self._free = _free_tokens(model, self.device)
        check_trunk(model)

    def is_cheap(self, tokens: int) -> bool:
        """Whether a pass over so many candidates, in both branches, takes about as long as one over a single token."""
        return 2 * tokens <= self._free

    def logits(self, states: Tensor) -> Tensor:
        if self._cache is None or not self._split.has_read:  # the context was full before the first pass
            return super().logits(states)
        return self._split.logits(states.to(self._dtype))

    def _logits_of_read(self, states: Tensor, is_read: Tensor) -> Tensor:
        """[..., d] to [..., V]. The states that weren't read get another's logits."""
        if self._worth_skipping(is_read) is None:
            return Lookahead.logits_ahead(self, states)
        places = (is_read.flatten().cumsum(0) - 1).clamp(min=0).view_as(is_read)
        return self.logits(states[is_read.to(states.device)])[places.to(states.device)]

    def _worth_skipping(self, needed: Tensor | None) -> Tensor | None:
        """`needed`, unless the pass may as well read every token. A captured one has to."""
        return None if needed is None or self._capture or self.is_cheap(needed.numel()) or needed.all() else needed

    def _side_by_side(self, candidates: Tensor, branches: Branches) -> Tensor:
        """The pass that most steps take, and the one that is captured."""
        self._reserve(candidates.shape[1] * len(branches))
        if self._capture is None:
            return self._pass(candidates, 0, branches)
        return self._capture.run(partial(self._pass, branches=branches), candidates, *self._recording(branches))

    def _recording(self, *options: Hashable) -> tuple[list[Tensor], tuple[Hashable, ...]]:
        """The tensors and the other values that a captured pass depends on."""
        reads, layout = self._cache.recording()
        return reads, (layout, self._split, *options)

    def _reserve(self, count: int) -> None:
        """Growing the cache drops the candidates in it, so there is always room for a chain as well."""
        self._cache.reserve(count + LONGEST_CHAIN)

    def _pass(
        self, tokens: Tensor, unread: int = 0, branches: Branches = PLAIN, needed: Tensor | None = None
    ) -> Tensor:
        """[B, branches, n, d]: one forward pass over `unread` tokens of text and then candidates, in each branch.

        Of the last tokens in a plain pass, only the `needed` are read. Without those, it never waits for the device.
        """
        offsets = torch.arange(tokens.shape[1], device=tokens.device).clamp(max=unread)
        masks, positions = self._cache.ready(offsets, branches, self._dtype)
        ids = tokens.repeat(1, len(branches))
        if needed is not None:
            needed = F.pad(needed, (tokens.shape[1] - needed.shape[1], 0), value=True)
        with nullcontext() if needed is None else skipping(self._split.tokenwise, needed):
            states = self._split.states(self._cache, input_ids=ids, attention_mask=masks, position_ids=positions)
        return states.unflatten(1, (len(branches), -1))

    def _read_again(self, generated: Tensor, candidates: Tensor) -> Tensor:
        """The whole text and the candidates in one pass, so that every key has the candidates' rope frequencies."""
        inputs = self.prompt.inputs(self.model, torch.cat([generated, candidates], 1))
        total = inputs["attention_mask"].shape[1]
        text = total - candidates.shape[1]
        offsets = torch.arange(total, device=candidates.device).clamp(max=text)
        self._cache.reset()
        self._reserve(total)
        inputs["attention_mask"], inputs["position_ids"] = self._cache.ready(offsets, PLAIN, self._dtype)
        states = self._split.states(self._cache, **inputs)
        self._cache.advance(text, PLAIN)
        if self._capture:
            self._capture.forget()
        return states[:, None, text:]
