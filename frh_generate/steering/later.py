"""Reading a value from the device without leaving it idle."""

from typing import Any

import torch
from torch import Tensor


class Later:
    """A small tensor on its way to the host. Work that is queued before `get` is called keeps the device busy."""

    def __init__(self, tensor: Tensor) -> None:
        self._copy = tensor.to("cpu", non_blocking=tensor.is_cuda)
        self._arrival = torch.cuda.current_stream(tensor.device).record_event() if tensor.is_cuda else None

    def get(self) -> Any:
        if self._arrival is not None:
            self._arrival.synchronize()
        return self._copy.tolist()
