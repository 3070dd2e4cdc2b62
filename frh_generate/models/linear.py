"""Matrix products for a few rows on a CPU.

A BLAS can take twice as long for four rows as for one, although both only read the weights once. Which way of
writing the product avoids that varies by machine, so the first calls of each shape try each way, and time it.
"""

import time
from collections.abc import Callable
from statistics import median

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Route = Callable[[Tensor, Tensor], Tensor]  # x [n, in] and weight [out, in] to [n, out]

_FEW_ROWS = 128
_TRIALS = 7


def _transposed(x: Tensor, weight: Tensor) -> Tensor:
    return torch.mm(weight, x.T).T.contiguous()


def _blocked(x: Tensor, weight: Tensor) -> Tensor:
    """One block of the weight for each thread: some BLAS builds won't split so thin a product themselves."""
    blocks = max(count for count in range(1, torch.get_num_threads() + 1) if len(weight) % count == 0)
    product = torch.bmm(weight.view(blocks, -1, weight.shape[1]), x.T.expand(blocks, -1, -1))
    return product.view(len(weight), -1).T.contiguous()


ROUTES: tuple[Route, ...] = (F.linear, _transposed, _blocked)

_fastest: dict[tuple[int, ...], Route] = {}
_timings: dict[tuple[int, ...], list[list[float]]] = {}


def _product(x: Tensor, weight: Tensor) -> Tensor:
    key = (x.shape[0], *weight.shape, torch.get_num_threads())
    if route := _fastest.get(key):
        return route(x, weight)
    timings = _timings.setdefault(key, [[] for _ in ROUTES])
    route, times = min(zip(ROUTES, timings, strict=True), key=lambda pair: len(pair[1]))
    start = time.perf_counter()
    result = route(x, weight)
    times.append(time.perf_counter() - start)
    if min(map(len, timings)) >= _TRIALS:
        _fastest[key] = min(zip(ROUTES, timings, strict=True), key=lambda pair: median(pair[1]))[0]
    return result


class FewRowLinear(nn.Linear):
    """The class that a twin's plain float32 layers take on a CPU."""

    @staticmethod
    def suits(module: nn.Module) -> bool:
        if type(module) is not nn.Linear or type(module.weight) is not nn.Parameter:
            return False
        return module.weight.is_cpu and module.weight.dtype == torch.float32 and module.weight.is_contiguous()

    def forward(self, input: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        rows = input.reshape(-1, self.in_features)
        if rows.shape[0] > _FEW_ROWS:
            return F.linear(input, weight, bias)
        result = _product(rows, weight).view(*input.shape[:-1], -1)
        return result if bias is None else result.add_(bias)
