"""Loading a checkpoint as the command does."""

from importlib.util import find_spec
from typing import Any

import torch
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoModelForCausalLM, AutoModelForImageTextToText

from ....errors import ConceptError


def model_class(config: Any) -> Any:
    """Some models that also take images, such as Mistral 3 and LLaVA, aren't listed as causal language models."""
    takes_images = type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING and hasattr(config, "vision_config")
    return AutoModelForImageTextToText if takes_images else AutoModelForCausalLM


def awq_settings(config: Any) -> dict[str, Any] | None:
    settings = getattr(config, "quantization_config", None) or {}
    return settings if settings.get("quant_method") == "awq" else None


def choose_awq_kernel(config: Any, on_cuda: bool, dtype: torch.dtype, backend: str | None = None) -> str:
    """Name a kernel in `config`, and say which and why. This may compile Marlin, and never reads a weight.

    Left alone, gptqmodel picks Marlin where it can't compile, and finds that out after loading all of the weights.
    """
    if (settings := awq_settings(config)) is None:
        raise ConceptError("it isn't an AWQ checkpoint, so it takes no backend.")
    if not find_spec("gptqmodel"):
        raise ConceptError("AWQ checkpoints need the awq extra. In the project's folder: pip install '.[awq]'")
    is_gemm = str(settings.get("format") or settings.get("version") or "gemm").lower() == "gemm"
    obstacle = None
    if backend == "marlin" or (backend is None and on_cuda and is_gemm):
        obstacle = _marlin_obstacle(dtype) if on_cuda else "it needs a CUDA device"
        if obstacle and backend:
            raise ConceptError(f"Marlin can't run here: {obstacle}. Leave the backend out to have one chosen.")
        backend = "gemm_triton" if obstacle else "marlin"
    settings["backend"] = backend or "auto"
    return settings["backend"] + (f", since Marlin can't run here: {obstacle}" if obstacle else "")


def _marlin_obstacle(dtype: torch.dtype) -> str | None:
    from gptqmodel.utils.marlin import marlin_runtime_available, marlin_runtime_error

    if torch.version.hip or min(map(torch.cuda.get_device_capability, range(torch.cuda.device_count()))) < (8, 0):
        return "it needs an NVIDIA GPU of compute capability 8.0 or more"
    if marlin_runtime_available(dtype):
        return None
    return marlin_runtime_error(dtype).strip().partition("\n")[0].rstrip(".") or "it doesn't compile"


def kernel_names(model: Any) -> list[str]:
    """The classes of the model's quantised layers."""
    return sorted({type(module).__name__ for module in model.modules() if hasattr(module, "qweight")})
