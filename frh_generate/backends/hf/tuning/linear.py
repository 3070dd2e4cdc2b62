"""Matrix products on a CPU, by oneDNN.

torch's own BLAS can take twice as long for four rows as for one, although both only read the weights once, and on AMD
processors it is twice as slow at every size. oneDNN is close to the best of the ways that were timed, from one row to
hundreds. The choice is fixed: ways round differently, so one that was timed here could let the load change a token.
"""

from typing import Any

import torch
from torch import Tensor, nn


def use_onednn(module: Any) -> None:
    """For a twin's layer, if it is a plain float32 one on an x86 processor."""
    if type(module) is not nn.Linear or type(module.weight) is not nn.Parameter or "forward" in vars(module):
        return
    weight, bias = module.weight, module.bias
    is_available = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if not (is_available and weight.is_cpu and weight.dtype == torch.float32 and weight.is_contiguous()):
        return

    def forward(states: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(states, weight, bias, "none", [], "")

    vars(module)["forward"] = forward
