"""Guidance inside a loop that we don't run, which shows us only token ids and scores."""

import torch
from torch import Tensor

from ....steering.engine import Engine
from ....steering.trace import Recorder
from ..internals import require
from ..lookahead.choice import own_lookahead
from ..model.prompt import Prompt
from ..model.unwrapping import Model


class Follower:
    """A logits processor for one call. It keeps a cache of its own in step with the ids that it is shown."""

    def __init__(
        self, model: Model, engine: Engine, prompt: Prompt, start: int, recorder: Recorder | None = None
    ) -> None:
        """Generated tokens begin at column `start` of the ids."""
        self._model, self._prompt, self._start, self._recorder = model, prompt, start, recorder
        self._engine = engine
        self._concepts = torch.tensor([[engine.concepts.index(concept)] for concept in engine.concepts])
        self._seen: Tensor | None = None
        self._is_whole = False  # the last step ran to its end

    def continues(self, input_ids: Tensor) -> bool:
        """Whether each row is one that was last seen, and one more token."""
        return self._parents(input_ids) is not None

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if self._seen is not None and not (self._is_whole and torch.equal(self._seen, input_ids[:, :-1])):
            parents = self._parents(input_ids)
            if parents is None:  # assisted decoding went back, or an exception cut the last step short
                shared = self._shared(self._seen, input_ids)
                require(shared >= 0, "calls of generate share their configuration, and so can't be told apart")
                self._engine.restart(own_lookahead(self._model, self._prompt), shared)
            else:
                self._engine.reorder(parents)
        self._seen, self._is_whole = input_ids.clone(), False
        decision = self._engine.step(scores, input_ids[:, self._start :])
        self._is_whole = True
        if self._recorder:
            self._recorder.add(scores, decision)
        return decision.scores.to(scores.dtype)

    def _shared(self, old: Tensor, new: Tensor) -> int:
        """How many generated tokens are, in all rows, as they were."""
        width = min(old.shape[1], new.shape[1]) if len(old) == len(new) else 0
        return int((old[: len(new), :width] == new[: len(old), :width]).all(0).cumprod(0).sum()) - self._start

    def _parents(self, input_ids: Tensor) -> Tensor | None:
        """[B]: for each row, the last seen row with its concept that it extends."""
        if self._seen is None or not self._is_whole or self._seen.shape != input_ids[:, :-1].shape:
            return None
        fixed = self._concepts.to(input_ids), self._prompt.mask.to(input_ids)
        old, new = torch.cat([*fixed, self._seen], 1), torch.cat([*fixed, input_ids[:, :-1]], 1)
        old_kinds, new_kinds = torch.cat([old, new]).unique(dim=0, return_inverse=True)[1].chunk(2)
        matches = new_kinds[:, None] == old_kinds
        return matches.int().argmax(1) if matches.any(1).all() else None
