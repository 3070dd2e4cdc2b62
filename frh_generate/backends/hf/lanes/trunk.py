"""A model of a known family, split into its trunk and its head, and set up for a few tokens a pass."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from ..internals import require, require_parameters
from ..model.families import cache_argument
from ..model.twin import shallow_copy, twin
from ..model.unwrapping import Model
from ..tuning.attention import GROUPED_ATTENTION
from ..tuning.capture import Capture
from ..tuning.fusion import fuse_for_capture, fuse_for_eager
from ..tuning.linear import tune_for_few_rows

_FEW_TOKENS = 64


class _GivenStates(nn.Module):
    """Stands in for the trunk, so that the model's own code applies its head, bias, scale and softcap."""

    output_type: Any = None

    def forward(self, *_: Any, inputs_embeds: Tensor, **__: Any) -> Any:
        return self.output_type(last_hidden_state=inputs_embeds)


def trunk_path(model: Model) -> str:
    return "model.decoder" if model.config.model_type == "opt" else model.base_model_prefix


def check_trunk(model: Model) -> None:
    name = cache_argument(model)
    require(name, f"{type(model).__name__} takes its cache under another name")
    forward = type(model.get_submodule(trunk_path(model))).forward
    require_parameters(forward, "input_ids", "attention_mask", "position_ids", str(name))


class SplitModel:
    """`step` runs the trunk on tokens under a mask of our own; `logits` runs the rest on chosen states."""

    def __init__(self, model: Model, capture: Capture | None) -> None:
        self._cache_argument = str(cache_argument(model))
        whole = twin(model)
        own = model.config.get_text_config(decoder=True)
        config = copy.copy(own)
        config._attn_implementation_internal = attention = _masked_attention(own)
        require(config._attn_implementation == attention, "a model's attention is chosen in another way")
        kv_heads = vars(config).get("num_key_value_heads") or config.num_attention_heads
        grouped = config._attn_implementation == GROUPED_ATTENTION
        self._groups = config.num_attention_heads // kv_heads if grouped else 1
        self._config, self._dtype, self._batches_experts = config, model.dtype, _batches_experts(model, own)
        on_gpu = model.device.type == "cuda"
        for module in whole.modules():
            if vars(module).get("config") is own:
                module.config = config
            if not (capture and capture.compile_config):  # a compiler does its own tuning
                _tune(module, on_gpu, capture)
        self._trunk = whole.get_submodule(trunk_path(model))
        self._given = _GivenStates()
        self._shell = shallow_copy(whole)
        self._shell.set_submodule(trunk_path(model), self._given)

    def step(self, cache: Any, rows: Tensor | None, is_step: bool, given: Any) -> Tensor:
        """[R, n, d]. `is_step` says that each lane has one token in the pass."""
        content, positions, targets, seen = given
        mask = cache.ready(rows, targets, seen, self._dtype)
        if isinstance(mask, Tensor) and mask.shape[2] <= _FEW_TOKENS:
            mask = mask.repeat(1, 1, self._groups, 1)  # here once, not in each layer
        if self._batches_experts:
            self._config._experts_implementation_internal = "batched_mm" if is_step else "grouped_mm"
        inputs = {**content, "attention_mask": mask, "position_ids": positions, self._cache_argument: cache}
        return self.states_of(self._trunk(**inputs, use_cache=True, return_dict=True))

    def states_of(self, output: Any) -> Tensor:
        """From the trunk's output, whose type `logits` needs to know."""
        self._given.output_type = type(output)
        return output.last_hidden_state

    def logits(self, states: Tensor) -> Tensor:
        """[B, d] to [B, V]."""
        return self._shell(inputs_embeds=states[:, None].to(self._dtype), return_dict=True).logits[:, -1]


def _masked_attention(config: Any) -> str:
    """An attention that takes any mask, which flash attention doesn't, and computes what the model's own does."""
    current = config._attn_implementation
    if config.model_type == "falcon":  # it predates the attention interface
        return current
    softcaps = current != "sdpa" and getattr(config, "attn_logit_softcapping", None)
    has_sinks = config.model_type == "gpt_oss"
    return "eager" if current == "eager" or softcaps or has_sinks else GROUPED_ATTENTION


def _batches_experts(model: Model, config: Any) -> bool:
    """Whether `generate` would switch kernels for its own steps. Off the CPU, `grouped_mm` waits for the device."""
    is_grouped = getattr(config, "_experts_implementation", None) == "grouped_mm"
    return is_grouped and model.device.type != "cpu" and hasattr(model, "_optimize_model_for_decode")


def _tune(module: nn.Module, on_gpu: bool, capture: Capture | None) -> None:
    (fuse_for_capture if capture and on_gpu else fuse_for_eager)(module)
    if not torch.is_autocast_enabled("cpu"):
        tune_for_few_rows(module)
