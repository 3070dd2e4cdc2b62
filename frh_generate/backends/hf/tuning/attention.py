"""Attention for a few queries over a long cache, under a mask of our own."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import AttentionInterface

from ..internals import require

GROUPED_ATTENTION = "frh_grouped_sdpa"

_LONG = 1024  # slots
_FEW = 128  # rows of queries, and blocks of work: an H100 runs 132 blocks at once
_CHUNK = 512  # slots


def _grouped_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor, **options: Any
) -> tuple[Tensor, None]:
    """Heads that share keys become more query rows. Given a mask, transformers would copy the keys for each head."""
    batch, heads, length, width = query.shape
    groups = heads // key.shape[1]
    rows = query.reshape(batch, -1, groups * length, width)
    mask = attention_mask
    require(mask is not None and mask.shape[3] == key.shape[2], "attention doesn't get the cache and the mask as given")
    if mask.shape[2] != groups * length:
        mask = mask[:, :, :length].repeat(1, 1, groups, 1)
    is_thin = key.is_cuda and key.shape[2] >= _LONG and max(batch * key.shape[1], rows.shape[2]) < _FEW
    attend: Any = chunked_attention if is_thin else F.scaled_dot_product_attention
    output = attend(rows, key, value, attn_mask=mask, scale=options.get("scaling"))
    return output.unflatten(2, (groups, length)).permute(0, 3, 1, 2, 4).reshape(batch, length, heads, -1), None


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


AttentionInterface.register(GROUPED_ATTENTION, _grouped_attention)
