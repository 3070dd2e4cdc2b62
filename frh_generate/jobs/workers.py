"""This process's place among those that `accelerate launch` or `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from ..errors import ConceptError


def is_launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def launched_state(cpu: bool) -> Any:
    """Accelerate's state, or None for a lone process, whose global state is then left alone."""
    if not is_launched():
        return None
    from accelerate import PartialState

    if PartialState._shared_state:
        return PartialState()
    return PartialState(cpu=cpu, timeout=timedelta(days=30))  # after a resume, one worker may have most of what is left


class Team:
    """The workers of one launch. Without a state, it is a lone process."""

    def __init__(self, state: Any = None) -> None:
        self.rank: int = state.process_index if state else 0
        self.size: int = state.num_processes if state else 1

    @contextmanager
    def together(self) -> Iterator[None]:
        """No worker leaves the block before all have finished it. If one is refused in it, all are."""
        try:
            yield
        except ConceptError as error:
            self._refusals(str(error))
            raise
        for refusal in self._refusals(None):
            raise ConceptError(refusal)

    def wait(self) -> None:
        self._refusals(None)

    def _refusals(self, own: str | None) -> list[str]:
        if self.size == 1:
            return []
        from accelerate.utils import gather_object

        return list(filter(None, gather_object([own])))
