"""Loading a checkpoint as the command does."""

from typing import Any

from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoModelForCausalLM, AutoModelForImageTextToText


def model_class(config: Any) -> Any:
    """Some models that also take images, such as Mistral 3 and LLaVA, aren't listed as causal language models."""
    takes_images = type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING and hasattr(config, "vision_config")
    return AutoModelForImageTextToText if takes_images else AutoModelForCausalLM
