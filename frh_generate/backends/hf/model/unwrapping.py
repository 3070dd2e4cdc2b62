"""Finding the language model inside what the user passed, and reading its output head."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate.utils import align_module_device
from torch import Tensor, nn
from transformers import GenerationMixin, PreTrainedModel

from ....errors import ConceptError

# A transformers model: its methods come from mixins that no one static type covers.
Model = Any


def language_model(wrapped: object) -> Model:
    """The decoder-only transformers model itself, out of any PEFT, AutoAWQ or torch.compile wrapper."""
    if not isinstance(wrapped, nn.Module):
        raise ConceptError(f"Expected a transformers language model, got {type(wrapped).__name__}.")
    refuse_prompt_learning(wrapped)
    found = (m for m in wrapped.modules() if isinstance(m, PreTrainedModel) and isinstance(m, GenerationMixin))
    model: Model = next(found, None)
    if model is not None and model.config.is_encoder_decoder:
        raise ConceptError(f"{type(model).__name__} is an encoder-decoder model. Only decoder-only models are guided.")
    if model is None or model.get_output_embeddings() is None:
        raise ConceptError(f"{type(wrapped).__name__} has no language-model head. Load it with AutoModelForCausalLM.")
    # While a PEFT wrapper generates, it lends the inner model this method.
    refuse_prompt_learning(getattr(model.prepare_inputs_for_generation, "__self__", None))
    if any(type(module).__module__.startswith("awq.modules.fused") for module in model.modules()):
        raise ConceptError(
            "AutoAWQ's fused layers ignore masks and caches, so guidance would be wrong. "
            "Load the model with fuse_layers=False."
        )
    if any(map(_is_activated_lora, model.modules())):
        raise ConceptError(
            "An activated LoRA (alora_invocation_tokens) acts only after its own tokens, which the lookahead can't "
            "follow. Use a plain LoRA, or disable the adapter."
        )
    return model


def _is_activated_lora(layer: Any) -> bool:
    variants = vars(layer).get("lora_variant")
    active = layer.active_adapters if variants and not layer.disable_adapters else ()
    return any(type(layer.lora_variant.get(name)).__name__.startswith("ALora") for name in active)


def refuse_prompt_learning(model: object) -> None:
    if getattr(getattr(model, "active_peft_config", None), "is_prompt_learning", False):
        raise ConceptError(
            "PEFT prompt and prefix tuning add virtual tokens that the lookahead can't see. "
            "Adapters that change weights, such as LoRA, work."
        )


@contextmanager
def unembedding(model: Model) -> Iterator[Tensor]:
    """The head's matrix [V, d], also where it is offloaded, adapted or quantised. It must not be changed."""
    head = model.get_output_embeddings()
    if has_plain_head(model):
        with align_module_device(head):
            yield head.weight.detach()
    else:
        yield _measured_matrix(head, model)


def has_plain_head(model: Model) -> bool:
    """Whether the head's weight is the whole of its linear map."""
    head = model.get_output_embeddings()
    return type(head) is nn.Linear and head.weight.is_floating_point()


@torch.no_grad()
def _measured_matrix(head: nn.Module, model: Model) -> Tensor:
    """What any linear head does to the basis vectors is its matrix."""
    width = getattr(head, "in_features", None) or model.config.get_text_config().hidden_size
    basis = torch.eye(width, dtype=model.dtype, device=next(head.parameters(), model).device)
    bias = head(torch.zeros_like(basis[:1]))
    return torch.cat([head(rows) - bias for rows in basis.split(512)]).T
