"""The model that the shared flags ask for."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from importlib.util import find_spec
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from ..errors import ConceptError


def load(args: Namespace) -> tuple[Any, Any]:
    device = _device(args.device)
    try:
        config = AutoConfig.from_pretrained(args.model, trust_remote_code=False)
        if config.is_encoder_decoder:
            raise ConceptError("it is an encoder-decoder model. Only decoder-only models are guided.")
        quantisation = (getattr(config, "quantization_config", None) or {}).get("quant_method")
        if quantisation == "awq" and not find_spec("gptqmodel"):
            raise ConceptError("AWQ checkpoints need the awq extra. In the project's folder: pip install '.[awq]'")
        dtype = args.dtype or ("float32" if device == "cpu" and not quantisation else "auto")
        with redirect_stdout(sys.stderr):  # gptqmodel prints a banner
            model = AutoModelForCausalLM.from_pretrained(
                args.model, dtype=dtype, device_map=device, trust_remote_code=False
            )
        return model, AutoTokenizer.from_pretrained(args.model, trust_remote_code=False)
    except (OSError, ValueError, ImportError, SafetensorError, torch.OutOfMemoryError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ConceptError(f"Can't load {args.model}: {reason}") from error


def _device(name: str | None) -> str:
    if name is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    if name != "auto":
        try:
            torch.zeros(1, device=name).item()
        except (RuntimeError, AssertionError, ImportError) as error:
            raise ConceptError(f"The device {name!r} isn't available. Try --device cpu.") from error
    return name
