"""Llama 3.1 70B's shape from random 4-bit AWQ weights: true to its speed and memory, and to nothing it would say."""

import random
from itertools import islice, product
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from frh_generate.backends.hf.model.loading import choose_awq_kernel

LLAMA_70B: dict[str, Any] = {
    "hidden_size": 8192,
    "intermediate_size": 28672,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "vocab_size": 128_256,
    "max_position_embeddings": 131_072,
    "rms_norm_eps": 1e-5,
    "rope_parameters": {
        "rope_type": "llama3",
        "rope_theta": 500_000.0,
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 8192,
    },
}
# Pass as `build(layers=2, **SMALL)`. Every width is a multiple of 128, which Marlin takes with no padding.
SMALL: dict[str, Any] = {
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 4096,
}

GROUP_SIZE = 128
AWQ = {"quant_method": "awq", "bits": 4, "group_size": GROUP_SIZE, "zero_point": True, "version": "gemm"}
NIBBLE_STD = 4.64  # of a uniform 4-bit value less a zero point of 7 or 8
RESIDUAL_GAIN = 0.25  # 80 layers then leave the residual stream at about twice the embedding's size
LOGIT_STD = 3.0
CHAT_TEMPLATE = "{% for m in messages %}{{ bos_token + m.content + eos_token }}{% endfor %}{{ bos_token }}"


def kernel(device: str, backend: str | None, dtype: torch.dtype) -> str:
    """The kernel that `build` will use, and why. This compiles Marlin, if it can."""
    return choose_awq_kernel(LlamaConfig(quantization_config=dict(AWQ)), device.startswith("cuda"), dtype, backend)


def build(
    layers: int = 80,
    device: str = "cuda",
    backend: str | None = None,
    dtype: torch.dtype = torch.float16,
    seed: int = 0,
    **shape: Any,
) -> tuple[LlamaForCausalLM, PreTrainedTokenizerFast]:
    """Load the model through plain `from_pretrained`. `shape` overrides entries of `LLAMA_70B`."""
    shape = LLAMA_70B | shape
    tokenizer = build_tokenizer(shape["vocab_size"])
    config = LlamaConfig(
        **shape,
        num_hidden_layers=layers,
        tie_word_embeddings=False,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    config.quantization_config = dict(AWQ)
    choose_awq_kernel(config, device.startswith("cuda"), dtype, backend)
    weights = _plain_weights(config, device, dtype, seed) | _packed_weights(config, device, seed)
    model = LlamaForCausalLM.from_pretrained(None, config=config, state_dict=weights, dtype=dtype, device_map=device)
    return model, tokenizer


def build_unquantised(layers: int, device: str, **shape: Any) -> tuple[LlamaForCausalLM, PreTrainedTokenizerFast]:
    """For a machine without gptqmodel. A quarter of the layers in float16 have as many bytes as all do in 4 bits."""
    shape = LLAMA_70B | shape
    tokenizer = build_tokenizer(shape["vocab_size"])
    ends = {name: getattr(tokenizer, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")}
    with torch.device(device):
        config = LlamaConfig(**shape, **ends, num_hidden_layers=layers, tie_word_embeddings=False)
        return AutoModelForCausalLM.from_config(config, dtype=torch.float16).eval(), tokenizer


def build_tokenizer(size: int = LLAMA_70B["vocab_size"]) -> PreTrainedTokenizerFast:
    """A byte-level BPE of short letter strings, most with a leading space. A short word takes one to three tokens."""
    lower, space = ascii_lowercase, "Ġ"
    levels = [
        product(space, lower + ascii_uppercase),
        product(space, lower, lower),
        product(lower, lower),
        product(space, ascii_uppercase, lower),
        product(space, lower, lower, lower),
        product(lower, lower, lower),
        product(space, ascii_uppercase, lower, lower),
        product(space, lower, lower, lower, lower),
    ]
    special = {"bos_token": "<|begin_of_text|>", "eos_token": "<|end_of_text|>", "pad_token": "<|pad|>"}
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    pieces = list(islice(("".join(p) for level in levels for p in level), size - len(alphabet) - len(special)))

    vocabulary = {token: index for index, token in enumerate(alphabet + pieces)}
    bpe = Tokenizer(models.BPE(vocabulary, merges=[(piece[:-1], piece[-1]) for piece in pieces]))
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bpe.decoder = decoders.ByteLevel()
    return PreTrainedTokenizerFast(
        tokenizer_object=bpe,
        padding_side="left",
        model_input_names=["input_ids", "attention_mask"],
        chat_template=CHAT_TEMPLATE,
        **special,
    )


def _plain_weights(config: LlamaConfig, device: str, dtype: torch.dtype, seed: int) -> dict[str, torch.Tensor]:
    generator = torch.Generator(device).manual_seed(seed)
    width = config.hidden_size

    def table(std: float) -> torch.Tensor:
        return torch.empty(config.vocab_size, width, dtype=dtype, device=device).normal_(std=std, generator=generator)

    norms = ["model.norm"] + [
        f"model.layers.{layer}.{name}_layernorm"
        for layer in range(config.num_hidden_layers)
        for name in ("input", "post_attention")
    ]
    weights = {f"{name}.weight": torch.ones(width, dtype=dtype) for name in norms}
    return weights | {"model.embed_tokens.weight": table(1.0), "lm_head.weight": table(LOGIT_STD / width**0.5)}


def _packed_weights(config: LlamaConfig, device: str, seed: int) -> dict[str, torch.Tensor]:
    """Every packed tensor is a window, at its own offset, on a small random pool in host memory.

    So the 35 GB exist only once loading has copied them to the GPU, and Marlin's repacking can free each original.
    """
    width, mlp = config.hidden_size, config.intermediate_size
    queries, keys = config.num_attention_heads * config.head_dim, config.num_key_value_heads * config.head_dim
    linears = {  # inputs, outputs, gain
        "self_attn.q_proj": (width, queries, 1.0),
        "self_attn.k_proj": (width, keys, 1.0),
        "self_attn.v_proj": (width, keys, 1.0),
        "self_attn.o_proj": (queries, width, RESIDUAL_GAIN),
        "mlp.gate_proj": (width, mlp, 1.0),
        "mlp.up_proj": (width, mlp, 1.0),
        "mlp.down_proj": (mlp, width, RESIDUAL_GAIN),
    }
    size = 2 * max(inputs * outputs for inputs, outputs, _ in linears.values()) // 8
    generator, offsets = torch.Generator().manual_seed(seed), random.Random(seed)
    nibbles = torch.randint(-(2**31), 2**31, (size,), dtype=torch.int32, generator=generator)
    zero_points = (nibbles & 0x11111111) + 0x77777777  # each nibble 7 or 8, so that weights average zero

    def window(pool: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
        start = offsets.randrange(size - rows * columns)
        view = pool[start : start + rows * columns].view(rows, columns)
        return view.clone() if torch.device(device).type == "cpu" else view

    weights = {}
    for layer, (name, (inputs, outputs, gain)) in product(range(config.num_hidden_layers), linears.items()):
        prefix, groups = f"model.layers.{layer}.{name}", inputs // GROUP_SIZE
        weights[f"{prefix}.qweight"] = window(nibbles, inputs, outputs // 8)
        weights[f"{prefix}.qzeros"] = window(zero_points, groups, outputs // 8)
        weights[f"{prefix}.scales"] = torch.full((groups, outputs), gain / NIBBLE_STD / inputs**0.5, dtype=torch.half)
    return weights
