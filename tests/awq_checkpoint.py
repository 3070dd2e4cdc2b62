"""Write a real 4-bit AWQ checkpoint of a small model by rounding to nearest, with no calibration and no GPU."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

NIBBLE_ORDER = (0, 2, 4, 6, 1, 3, 5, 7)


def quantize(source_model_name: str, folder: str | Path, group_size: int = 64) -> Path:
    """Save the model, with every linear layer but the head in AWQ's GEMM format, and its tokenizer in `folder`."""
    model = AutoModelForCausalLM.from_pretrained(source_model_name, dtype=torch.float16)
    weights = {name: parameter.detach() for name, parameter in model.named_parameters()}  # tied weights appear once
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Linear) and module is not model.get_output_embeddings():
            packed = round_to_nearest(weights.pop(f"{name}.weight"), group_size)
            weights |= {f"{name}.{part}": tensor for part, tensor in packed.items()}

    model.config.quantization_config = {
        "quant_method": "awq",
        "bits": 4,
        "group_size": group_size,
        "zero_point": True,
        "version": "gemm",
    }
    model.config.save_pretrained(folder)
    model.generation_config.save_pretrained(folder)
    AutoTokenizer.from_pretrained(source_model_name).save_pretrained(folder)
    save_file(weights, Path(folder, "model.safetensors"), metadata={"format": "pt"})
    return Path(folder)


def round_to_nearest(weight: torch.Tensor, group_size: int) -> dict[str, torch.Tensor]:
    """[out, in] to `qweight` [in, out/8], `qzeros` [in/group, out/8] and `scales` [in/group, out]."""
    groups = weight.T.float().unflatten(0, (-1, group_size))  # [in/group, group, out]
    low, high = groups.amin(1), groups.amax(1)
    scales = ((high - low) / 15).clamp(min=1e-5).half()
    zeros = (-low / scales).round().clamp(0, 15)
    levels = ((groups / scales[:, None]).round() + zeros[:, None]).clamp(0, 15)
    return {"qweight": pack(levels.flatten(0, 1)), "qzeros": pack(zeros), "scales": scales.contiguous()}


def pack(levels: torch.Tensor) -> torch.Tensor:
    """Eight 4-bit columns to one int32 column."""
    nibbles = levels.int().unflatten(1, (-1, 8))[..., NIBBLE_ORDER]
    return (nibbles << torch.arange(0, 32, 4)).sum(-1).int().contiguous()
