"""The model that the shared flags ask for."""

import os
import sys
from argparse import Namespace
from contextlib import redirect_stdout
from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer

from ..backends.hf.model.loading import awq_settings, choose_awq_kernel, kernel_names, model_class
from ..errors import ConceptError
from .terminal import note


def load(args: Namespace) -> tuple[Any, Any]:
    device = _device(args.device)
    try:
        if args.model.startswith((".", "/", "~")) and not os.path.exists(args.model):  # no hub name starts so
            raise ConceptError("there is no such folder.")
        config = AutoConfig.from_pretrained(args.model, trust_remote_code=False)
        if config.is_encoder_decoder:
            raise ConceptError("it is an encoder-decoder model. Only decoder-only models are guided.")
        is_quantised = bool(getattr(config, "quantization_config", None))
        dtype = args.dtype or ("float32" if device == "cpu" and not is_quantised else "auto")
        with redirect_stdout(sys.stderr):  # gptqmodel prints a banner
            if awq_settings(config) or args.backend:
                on_cuda = device.startswith("cuda") or (device == "auto" and torch.cuda.is_available())
                dtype = "float16" if on_cuda else dtype  # transformers has no other type for AWQ on CUDA
                if on_cuda:
                    note("Choosing the AWQ kernel. Marlin compiles once, for a few minutes.")
                note(f"AWQ kernel: {choose_awq_kernel(config, on_cuda, torch.float16, args.backend)}")
            model = model_class(config).from_pretrained(
                args.model, config=config, dtype=dtype, device_map=device, trust_remote_code=False
            )
            if kernels := kernel_names(model):
                note(f"Quantised layers: {', '.join(kernels)}")
        return model, AutoTokenizer.from_pretrained(args.model, trust_remote_code=False)
    except Exception as error:  # a damaged checkpoint raises errors of many kinds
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
