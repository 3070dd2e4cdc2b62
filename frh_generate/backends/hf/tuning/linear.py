"""Matrix products for a few rows on a CPU.

A BLAS can take twice as long for four rows as for one, although both only read the weights once. Which way of
writing the product avoids that varies by machine, so the first calls of each shape try each way, and time it.
Catching up brings a new number of rows almost every time, so the numbers between two powers of two share a choice.
A power of two has its own, since a BLAS changes its kernel there: MKL's best way for 15 rows is 9 times slower for 16.
"""

import math
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Product = Callable[[Tensor], Tensor]  # [n, in] to [n, out]
Route = Callable[[Tensor], Product]  # from a weight [out, in]

_FEW_ROWS = 128
_TRIALS = 9


def _plain(weight: Tensor) -> Product:
    return lambda x: F.linear(x, weight)


def _transposed(weight: Tensor) -> Product:
    return lambda x: torch.mm(weight, x.T).T.contiguous()


def _blocked(weight: Tensor) -> Product:
    """One block of the weight for each thread: some BLAS builds won't split so thin a product themselves."""
    count = max(count for count in range(1, torch.get_num_threads() + 1) if len(weight) % count == 0)
    blocks = weight.view(count, -1, weight.shape[1])
    return lambda x: torch.bmm(blocks, x.T.expand(count, -1, -1)).view(weight.shape[0], -1).T.contiguous()


def _interleaved(streams: int, weight: Tensor) -> Product:
    """Tiles of a few far-apart rows: too small for a BLAS to repack, and read as streams that the CPU prefetches."""
    tiles = weight.view(math.gcd(len(weight), streams), -1, weight.shape[1]).permute(1, 2, 0)
    count, outputs = len(tiles), len(weight)
    return lambda x: torch.bmm(x.expand(count, -1, -1), tiles).permute(1, 2, 0).reshape(-1, outputs)


def _by_onednn(weight: Tensor) -> Product:
    """It repacks its second operand, so the few rows go there."""
    return lambda x: torch.ops.mkldnn._linear_pointwise(weight, x, None, "none", [], "").T.contiguous()


ROUTES: tuple[Route, ...] = (_plain, _transposed, _blocked, partial(_interleaved, 4), partial(_interleaved, 16))
ROUTES += (_by_onednn,) if hasattr(torch.ops.mkldnn, "_linear_pointwise") else ()

_fastest: dict[tuple[int, ...], Route] = {}
_timings: dict[tuple[int, ...], list[list[float]]] = {}


def _band(rows: int) -> tuple[int, int]:
    return (rows - 1).bit_length(), rows.bit_length()


def _trial(key: tuple[int, ...], x: Tensor, weight: Tensor) -> Tensor:
    timings = _timings.setdefault(key, [[] for _ in ROUTES])
    route, times = min(zip(ROUTES, timings, strict=True), key=lambda pair: len(pair[1]))
    product = route(weight)
    start = time.perf_counter()
    result = product(x)
    times.append(time.perf_counter() - start)
    if min(map(len, timings)) >= _TRIALS:
        _fastest[key] = min(zip(ROUTES, timings, strict=True), key=lambda pair: median(pair[1]))[0]
    return result


def tune_for_few_rows(module: Any) -> None:
    """Give a twin's layer the fastest route, if it is a plain float32 one on a CPU."""
    if type(module) is not nn.Linear or type(module.weight) is not nn.Parameter or "forward" in vars(module):
        return
    weight, bias = module.weight.detach(), module.bias
    if not (weight.is_cpu and weight.dtype == torch.float32 and weight.is_contiguous()):
        return
    products: dict[int, Product] = {}
    outputs, inputs = weight.shape

    def forward(states: Tensor) -> Tensor:
        x = states.reshape(-1, inputs)
        rows = x.shape[0]
        if rows in products:
            result = products[rows](x)
        elif rows > _FEW_ROWS:
            return F.linear(states, weight, bias)
        elif (key := (*_band(rows), outputs, inputs, torch.get_num_threads())) in _fastest:
            result = products.setdefault(rows, _fastest[key](weight))(x)
        else:
            result = _trial(key, x, weight)
        result = result.view(*states.shape[:-1], outputs)
        return result if bias is None else result.add_(bias)

    vars(module)["forward"] = forward
