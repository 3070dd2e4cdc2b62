"""Learning from a call's stopping criteria where each row has ended."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from transformers import StoppingCriteriaList


class Endings(StoppingCriteriaList):
    """It remembers which rows have ended, and after how many tokens. At the last, `on_end` gets the ids and those."""

    ended = torch.tensor(False)
    lengths = torch.tensor(0)

    def __init__(self, criteria: Iterable[Any], on_end: Callable[[Any, list[int]], None] | None = None) -> None:
        super().__init__(criteria)
        self._on_end = on_end

    def __call__(self, input_ids: Any, scores: Any, **options: Any) -> Any:
        stops = super().__call__(input_ids, scores, **options)
        self.lengths = self.lengths + (~self.ended).expand_as(stops).to(stops.device)
        self.ended = self.ended | stops
        if self._on_end and self.ended.all():
            on_end, self._on_end = self._on_end, None  # `generate` may run one more step before it looks
            on_end(input_ids, self.lengths.tolist())
        return self.ended
