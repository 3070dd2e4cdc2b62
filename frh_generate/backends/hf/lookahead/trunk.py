"""A model of a known family, split into its trunk and its head, and set up for a few tokens a pass."""

import copy
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import AttentionInterface

from ..model.families import cache_argument
from ..model.twin import shallow_copy, twin
from ..model.unwrapping import Model
from ..tuning.capture import Capture
from ..tuning.fusion import fuse_for_capture, fuse_for_eager
from ..tuning.linear import tune_for_few_rows

_ATTENTION = "frh_grouped_sdpa"
_FEW_TOKENS = 64


def _grouped_attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor, **options: Any
) -> tuple[Tensor, None]:
    """Heads that share keys become more query rows. Given a mask, transformers would copy the keys for each head."""
    batch, heads, length, width = query.shape
    groups = heads // key.shape[1]
    rows = query.reshape(batch, -1, groups * length, width)
    mask = attention_mask
    if mask.shape[2] != groups * length:
        mask = mask[:, :, :length].repeat(1, 1, groups, 1)
    output = F.scaled_dot_product_attention(rows, key, value, attn_mask=mask, scale=options.get("scaling"))
    return output.unflatten(2, (groups, length)).permute(0, 3, 1, 2, 4).reshape(batch, length, heads, -1), None


AttentionInterface.register(_ATTENTION, _grouped_attention)


class _GivenStates(nn.Module):
    """Stands in for the trunk, so that the model's own code applies its head, bias, scale and softcap."""

    output_type: Any = None

    def forward(self, *_: Any, inputs_embeds: Tensor, **__: Any) -> Any:
        return self.output_type(last_hidden_state=inputs_embeds)


def trunk_path(model: Model) -> str:
    return "model.decoder" if model.config.model_type == "opt" else model.base_model_prefix


class SplitModel:
    """`states` runs the trunk on tokens under a mask of our own; `logits` runs the rest on chosen states."""

    def __init__(self, model: Model, capture: Capture | None) -> None:
        self._cache_argument = cache_argument(model) or "cache"
        whole = twin(model)
        config = copy.copy(model.config)
        config._attn_implementation_internal = _masked_attention(model)
        kv_heads = vars(config).get("num_key_value_heads") or config.num_attention_heads
        grouped = config._attn_implementation == _ATTENTION
        self._groups = config.num_attention_heads // kv_heads if grouped else 1
        on_gpu = model.device.type == "cuda"
        for module in whole.modules():
            if vars(module).get("config") is model.config:
                module.config = config
            if not (capture and capture.compile_config):  # a compiler does its own tuning
                _tune(module, on_gpu, capture)
        self._trunk = whole.get_submodule(trunk_path(model))
        self._given = _GivenStates()
        self._shell = shallow_copy(whole)
        self._shell.set_submodule(trunk_path(model), self._given)

    def states(self, cache: Any, attention_mask: Any, **inputs: Any) -> Tensor:
        inputs["attention_mask"] = attention_mask
        if isinstance(attention_mask, Tensor) and attention_mask.shape[2] <= _FEW_TOKENS:
            inputs["attention_mask"] = attention_mask.repeat(1, 1, self._groups, 1)  # here once, not in each layer
        output = self._trunk(**inputs, **{self._cache_argument: cache}, use_cache=True, return_dict=True)
        self._given.output_type = type(output)
        return output.last_hidden_state

    def logits(self, states: Tensor) -> Tensor:
        """[B, d] to [B, V]."""
        return self._shell(inputs_embeds=states[:, None], return_dict=True).logits[:, -1]


def _masked_attention(model: Model) -> str:
    """An attention that takes any mask, which flash attention doesn't, and computes what the model's own does."""
    current = model.config._attn_implementation
    if model.config.model_type == "falcon":  # it predates the attention interface
        return current
    softcaps = current != "sdpa" and getattr(model.config, "attn_logit_softcapping", None)
    has_sinks = model.config.model_type == "gpt_oss"
    return "eager" if current == "eager" or softcaps or has_sinks else _ATTENTION


def _tune(module: nn.Module, on_gpu: bool, capture: Capture | None) -> None:
    (fuse_for_capture if capture and on_gpu else fuse_for_eager)(module)
    if not torch.is_autocast_enabled("cpu"):
        tune_for_few_rows(module)
