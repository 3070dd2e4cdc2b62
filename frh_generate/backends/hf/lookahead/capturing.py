"""The one-pass lookahead, with a rule's own work in the same graph as its pass."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from torch import Tensor

from ..tuning.capture import Capture
from .paired import PairedLookahead
from .siblings import Spare

T = TypeVar("T")

_RULE = "rule"  # if such a step can't be captured, the pass alone may still be


class CapturingLookahead(PairedLookahead):
    """`Capturing`, in steering/captured/engine.py, describes the methods."""

    _capture: Capture

    def can_capture(self, generated: Tensor) -> bool:
        """Near a limit on positions, and in a model that changes its rope with the length, a step has other shapes."""
        is_steady = self._threshold is None and self.prompt.longest + generated.shape[1] < self.room
        return is_steady and self._capture.takes(self.device, _RULE)

    def last_state(self) -> Tensor:
        return self._zeros(self.prompt.mask[:, 0]) if self._ends is None else self._ends[:, 0]

    def kept(self, place: Hashable, key: Hashable, build: Callable[[], T]) -> T:
        return self._capture.keep(place, key, build)

    def captured(self, function: Callable[[Any], T], given: Any, key: tuple) -> T:
        return self._capture.run(function, given, [], key, _RULE)

    def around_pass(self, function: Callable[[Any, Any], T], given: Any, k: int, key: tuple) -> T:
        branches = self._branches_for(len(self.prompt.mask), k)
        self._reserve(k * len(branches))

        def whole(given: Any) -> tuple[T, Spare]:
            read = []

            def look(candidates: Tensor) -> tuple[Tensor, Tensor]:
                states = self._pass(candidates, 0, branches)
                logits = self.logits(states.flatten(0, 2)).unflatten(0, states.shape[:3])
                read.append(Spare(candidates, states, logits))
                return states[:, 0], logits[:, 0]

            return function(look, given), read[0]

        result, self._last = self._capture.run(whole, given, *self._recording(branches, *key), _RULE)
        return result
