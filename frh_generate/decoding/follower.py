"""Guidance inside a loop that we don't run, which shows us only token ids and scores."""

import torch
from torch import Tensor

from ..concepts.concept import Concept
from ..models.generation import own_lookahead
from ..models.head import Model
from ..models.prompt import Prompt
from .engine import Engine, Guidance
from .trace import Recorder


class Follower:
    """A logits processor for one call. It keeps a cache of its own in step with the ids that it is shown."""

    def __init__(
        self,
        model: Model,
        guidance: Guidance,
        concepts: list[Concept | None],
        prompt: Prompt,
        start: int,
        recorder: Recorder | None = None,
    ) -> None:
        """Generated tokens begin at column `start` of the ids."""
        self._model, self._prompt, self._start, self._recorder = model, prompt, start, recorder
        self._engine = Engine(guidance, concepts, own_lookahead(model, prompt))
        self._seen: Tensor | None = None

    def continues(self, input_ids: Tensor) -> bool:
        """Whether each row is one that was last seen, and one more token."""
        return self._parents(input_ids) is not None

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if self._seen is not None and not torch.equal(self._seen, input_ids[:, :-1]):
            parents = self._parents(input_ids)
            if parents is None:  # assisted decoding went back, or an exception cut the last step short
                self._engine.lookahead = own_lookahead(self._model, self._prompt)
            else:
                self._engine.lookahead.reorder(parents.to(self._prompt.mask.device))
        self._seen = input_ids[:0]
        decision = self._engine.step(scores, input_ids[:, self._start :])
        self._seen = input_ids.clone()
        if self._recorder:
            self._recorder.add(scores, decision)
        return decision.scores.to(scores.dtype)

    def _parents(self, input_ids: Tensor) -> Tensor | None:
        """[B]: for each row, the last seen row that it extends."""
        if self._seen is None or self._seen.shape != input_ids[:, :-1].shape:
            return None
        masks = self._prompt.mask.to(input_ids)
        old, new = torch.cat([masks, self._seen], 1), torch.cat([masks, input_ids[:, :-1]], 1)
        old_kinds, new_kinds = torch.cat([old, new]).unique(dim=0, return_inverse=True)[1].chunk(2)
        matches = new_kinds[:, None] == old_kinds
        return matches.int().argmax(1) if matches.any(1).all() else None
