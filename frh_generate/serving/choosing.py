"""Each order's own penalties and sampling, in a search over several."""

import math
from typing import Any

import torch
from torch import Tensor

from ..backends.engine.client import TOP
from ..backends.engine.lanes import EngineLanes
from ..backends.hf.generation.choosing import keyed_noise
from ..steering.draft import Draft
from ..steering.lanes import Lanes
from .orders import Order, Penalties


class Choosing:
    """A `Caller`. A row's noise depends on its own seed and text alone."""

    def __init__(self, orders: list[Order], lanes: Lanes) -> None:
        self._orders, self._lanes = orders, lanes

    def penalised(self, drafts: list[Draft], lengths: list[int], logits: Tensor) -> Tensor:
        rows = zip(drafts, logits, strict=True)
        return torch.stack([self._penalised(self._orders[draft.lane.row], draft, row) for draft, row in rows])

    def choose(self, drafts: list[Draft], lengths: list[int], scores: Tensor) -> Tensor:
        tokens = scores.argmax(1)
        for row, draft in enumerate(drafts):
            if (order := self._orders[draft.lane.row]).sampling.warpers:
                tokens[row] = self._sample(order, draft, scores[row])
        return tokens

    def _penalised(self, order: Order, draft: Draft, logits: Tensor) -> Tensor:
        """As vLLM has them: the first counts the prompt's tokens too, and the others only the reply's."""
        if order.penalties == Penalties():
            return logits
        repetition, presence, frequency, bias = order.penalties
        own, seen = (
            logits.new_tensor(ids, dtype=torch.long).bincount(minlength=len(logits))
            for ids in (draft.reply.tokens, draft.lane.tokens)
        )
        logits = logits.where(seen == 0, torch.where(logits < 0, logits * repetition, logits / repetition))
        logits = logits - presence * (own > 0) - frequency * own
        logits[list(bias)] += logits.new_tensor(list(bias.values()))
        return logits

    def _sample(self, order: Order, draft: Draft, scores: Tensor) -> Any:
        attempt = sum(len(own) for position, own in draft.reply.refusals.items() if position < len(draft))
        noise, warped = keyed_noise((order.seed, len(draft), attempt), scores), scores[None]
        for warper in order.sampling.warpers:
            warped = warper(None, warped)
        if not isinstance(self._lanes, EngineLanes):
            return (warped[0] + noise).argmax()
        # Speculative sampling: the engine's own draw stands, except as far as guidance has made it less likely.
        step, temperature = (
            self._lanes.step(lane := draft.hinted_lane() or draft.lane),
            order.sampling.settings["temperature"],
        )
        assert step and temperature
        theirs, ours = ((own / temperature).softmax(0) for own in (self._lanes.logits([lane])[0], scores))
        uniform = math.exp(-math.exp(-float(noise[step.token])))
        if uniform * theirs[step.token] < ours[step.token]:
            return step.token
        best = warped[0].topk(min(TOP, len(scores))).indices
        gains = (ours - theirs).clamp(min=1e-20).log().where(warped[0].isfinite(), -math.inf)
        return best[(gains + noise)[best].argmax()]
