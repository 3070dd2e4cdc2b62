"""What a served request adds to the one sampler: OpenAI's penalties, and an engine's own draws."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..backends.engine.client import TOP
from ..steering.sampler import Position, Sampler


class Penalties(NamedTuple):
    repetition: float = 1.0
    presence: float = 0.0
    frequency: float = 0.0
    bias: Mapping[int, float] = {}

    def applied(self, start: int, ids: Tensor, logits: Tensor) -> Tensor:
        """As vLLM has them: the first counts the prompt's tokens too, and the others only those from `start` on."""
        ones = torch.ones_like(ids, dtype=logits.dtype)
        seen = torch.zeros_like(logits).scatter_add_(1, ids, ones)
        written = torch.zeros_like(logits).scatter_add_(1, ids[:, start:], ones[:, start:])
        logits = logits.where(seen == 0, torch.where(logits < 0, logits * self.repetition, logits / self.repetition))
        logits = logits - self.presence * (written > 0) - self.frequency * written
        logits[:, list(self.bias)] += logits.new_tensor(list(self.bias.values()))
        return logits


@dataclass(frozen=True, eq=False)
class EngineSampler(Sampler):
    """Speculative sampling: the engine's own draw stands, except as far as guidance has made it less likely."""

    lanes: Any = None
    temperature: float = 1.0

    def choose(self, places: list[Position], scores: Tensor) -> Tensor:
        return torch.tensor(list(map(self._draw, places, scores, self.warped(places, scores))))

    def _draw(self, place: Position, scores: Tensor, warped: Tensor) -> int:
        assert self.noise
        drawn, noise = self.lanes.step(place.lane).token, self.noise.at(place, scores)
        theirs = (self.lanes.logits([place.lane])[0] / self.temperature).softmax(0)
        ours = (scores / self.temperature).softmax(0)
        uniform = math.exp(-math.exp(-float(noise[drawn])))
        if uniform * theirs[drawn] < ours[drawn]:
            return drawn
        best = warped.topk(min(TOP, len(scores))).indices
        gains = (ours - theirs).clamp(min=1e-20).log().where(warped.isfinite(), -math.inf)
        return int(best[(gains + noise)[best].argmax()])
