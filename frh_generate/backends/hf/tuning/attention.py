"""Attention for a pass's packed tokens over the rows of a long cache, under masks of our own."""

import math
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface

PACKED_ATTENTION = "frh_packed"

_LONG = 1024  # slots
_FEW = 128  # rows of queries, and blocks of work: an H100 runs 132 blocks at once
_CHUNK = 512  # slots

_choosing_kernels = threading.RLock()  # torch keeps that choice for the whole process


def _packed_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, attention_mask: None, **options: Any
) -> tuple[Tensor, None]:
    """`query` [1, heads, T, width] has a pass's tokens one after another, and the keys are the cache's rows.

    Only here are the tokens sorted into rows, so a row with much to read pads no other row's matrix products.
    """
    cache, own = module.config.frh_cache, module.config.frh_attention
    is_special = options.get("s_aux") is not None or (options.get("softcap") and own != "sdpa")  # sinks, or a cap
    attend = _own_attention if own == "eager" or is_special else _grouped_attention
    tokens, outputs = query[0].transpose(0, 1), []
    for rows, places, mask in cache.blocks_of(module.layer_idx):
        queries = tokens[places.to(query.device)] if places.numel() else tokens.unflatten(0, (len(mask), -1))
        seen = rows, slice(None), slice(mask.shape[3])
        output = attend(module, queries.transpose(1, 2), key[seen], value[seen], mask.to(query.device), **options)
        outputs.append(output.flatten(0, 1))
    packed = torch.cat(outputs) if len(outputs) > 1 else outputs[0]
    return (packed[cache.order.to(query.device)] if cache.order.numel() else packed)[None], None


def _own_attention(module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, **options: Any) -> Any:
    eager = sys.modules[type(module).__module__].eager_attention_forward
    return eager(module, query, key, value, mask[:, :, : query.shape[2]], **options)[0]


def _grouped_attention(_: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor, **options: Any) -> Tensor:
    """Heads that share keys become more query rows. Given a mask, transformers would copy the keys for each head."""
    batch, heads, length, width = query.shape
    groups = heads // key.shape[1]
    rows = query.reshape(batch, -1, groups * length, width)
    if mask.shape[2] != groups * length:
        mask = mask[:, :, :length].repeat(1, 1, groups, 1)
    is_thin = key.is_cuda and key.shape[2] >= _LONG and max(batch * key.shape[1], rows.shape[2]) < _FEW
    attend: Any = chunked_attention if is_thin else F.scaled_dot_product_attention
    output = attend(rows, key, value, attn_mask=mask, scale=options.get("scaling"))
    return output.unflatten(2, (groups, length)).permute(0, 3, 1, 2, 4).reshape(batch, length, heads, -1)


@contextmanager
def without_cudnn(device: torch.device) -> Iterator[None]:
    """On an H100, torch would try cuDNN's attention first, which builds a plan for each new shape."""
    if device.type != "cuda":
        yield
        return
    with _choosing_kernels, sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        yield


def chunked_attention(query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor, scale: float | None) -> Tensor:
    """Matrix products that spread over the keys.

    A mask rules out flash attention, and torch's other CUDA kernel gives each head's keys to one block. At batch 1,
    eight blocks would read all of a 70B model's cache.

    Scores are in float32, as in that kernel. Qwen 2's reach 1,800, where half precision has steps of 1 to 8 nats.
    """
    with torch.autocast(query.device.type, enabled=False):
        scores = query.float() @ key.float().mT * (scale or query.shape[-1] ** -0.5)
    weights = (scores + attn_mask).softmax(-1).to(value.dtype)
    chunks = -1, math.gcd(key.shape[2], _CHUNK)
    return (weights.unflatten(3, chunks).transpose(2, 3) @ value.unflatten(2, chunks)).sum(2)


AttentionInterface.register(PACKED_ATTENTION, _packed_attention)
