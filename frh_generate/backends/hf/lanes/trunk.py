"""A model, split into its trunk and its head, and set up for a few tokens a pass."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ..internals import require
from ..model.families import cache_argument
from ..model.twin import shallow_copy, twin
from ..model.unwrapping import Model
from ..tuning.attention import PACKED_ATTENTION
from ..tuning.capture import Capture
from ..tuning.fusion import fuse_for_capture, fuse_for_eager
from ..tuning.linear import use_onednn
from .slots import RowBlock, SlotCache

_FEW_TOKENS = 64


class _GivenStates(nn.Module):
    """Stands in for the trunk, so that the model's own code applies its head, bias, scale and softcap."""

    output_type: Any = None

    def forward(self, *_: Any, inputs_embeds: Tensor, **__: Any) -> Any:
        return self.output_type(last_hidden_state=inputs_embeds)


def trunk_path(model: Model) -> str:
    return "model.decoder" if model.config.model_type == "opt" else model.base_model_prefix


class SplitModel:
    """`step` runs the trunk on packed tokens over our cache; `logits` runs the rest on chosen states."""

    def __init__(self, model: Model, capture: Capture | None) -> None:
        self._cache_argument = str(cache_argument(model))
        self.whole = whole = twin(model)
        original = model.config.get_text_config(decoder=True)
        config = copy.copy(original)
        config._attn_implementation_internal, config.frh_attention = PACKED_ATTENTION, original._attn_implementation
        require(config._attn_implementation == PACKED_ATTENTION, "a model's attention is chosen in another way")
        kv_heads = vars(config).get("num_key_value_heads") or config.num_attention_heads
        self._groups = config.num_attention_heads // kv_heads
        self._config, self._dtype, self._batches_experts = config, model.dtype, _batches_experts(model, original)
        on_gpu = model.device.type == "cuda"
        for module in whole.modules():
            if vars(module).get("config") is original:
                module.config = config
            if not (capture and capture.compile_config):  # a compiler does its own tuning
                _tune(module, on_gpu, capture)
        self._trunk = whole.get_submodule(trunk_path(model))
        # It would look for padding in each pass, and wait for the device to do so.
        vars(self._trunk)["warn_if_padding_and_no_attention_mask"] = lambda *_: None
        self._given = _GivenStates()
        self._shell = shallow_copy(whole)
        self._shell.set_submodule(trunk_path(model), self._given)

    def use(self, cache: SlotCache) -> None:
        """Attention finds the cache in the twin's own configuration."""
        self._config.frh_cache = cache

    def step(self, spans: Sequence[slice], is_usual: bool, given: Any) -> Tensor:
        """[T, d], for a `Layout`'s arrays and its blocks' rows. In the usual pass, each lane has one token."""
        content, positions, rows, targets, order, places, seen = given
        blocks = [list(map(RowBlock, spans, places, map(self._mask, masks))) for masks in seen]
        (cache := self._config.frh_cache).ready(rows, targets, blocks, order)
        if self._batches_experts:
            self._config._experts_implementation_internal = "batched_mm" if is_usual else "grouped_mm"
        inputs = {**content, "attention_mask": None, "position_ids": positions, self._cache_argument: cache}
        return self.states_of(self._trunk(**inputs, use_cache=True, return_dict=True))[0]

    def _mask(self, seen: Tensor) -> Tensor:
        mask = torch.where(seen[:, None], 0.0, torch.finfo(self._dtype).min).to(self._dtype)
        is_small = seen.shape[1] <= _FEW_TOKENS
        return mask.repeat(1, 1, self._groups, 1) if is_small else mask  # here once, and not in each layer

    def states_of(self, output: Any) -> Tensor:
        """From the trunk's output, whose type `logits` needs to know."""
        self._given.output_type = type(output)
        return output.last_hidden_state

    def logits(self, states: Tensor) -> Tensor:
        """[B, d] to [B, V]."""
        return self._shell(inputs_embeds=states[:, None].to(self._dtype), return_dict=True).logits[:, -1]


def _batches_experts(model: Model, config: Any) -> bool:
    """Whether `generate` would switch kernels for its own steps. Off the CPU, `grouped_mm` waits for the device."""
    is_grouped = getattr(config, "_experts_implementation", None) == "grouped_mm"
    return is_grouped and model.device.type != "cpu" and hasattr(model, "_optimize_model_for_decode")


def _tune(module: nn.Module, on_gpu: bool, capture: Capture | None) -> None:
    (fuse_for_capture if capture and on_gpu else fuse_for_eager)(module)
    if not torch.is_autocast_enabled("cpu"):
        use_onednn(module)
