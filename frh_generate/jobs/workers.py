"""This process's place among those that `accelerate launch` or `torchrun` started."""

import os
from datetime import timedelta
from typing import Any

from accelerate import PartialState


def launched_state(cpu: bool) -> Any:
    """Accelerate's state, or None for a lone process, whose global state is then left alone."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return None
    if PartialState._shared_state:
        return PartialState()
    return PartialState(cpu=cpu, timeout=timedelta(days=30))  # after a resume, one worker may have most of what is left
