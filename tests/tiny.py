"""Tiny random models of many families, and tokenizers that need no download."""

import copy
from functools import cache
from importlib.resources import files

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    MistralCommonBackend,
    PreTrainedTokenizerFast,
)
from transformers.models.falcon import modeling_falcon

VOCABULARY = 400
WINDOW = 6
PROMPTS = ["I like", "Yesterday the old dog and the woman heard music by the sea", "The man said"]

_TEXT = """I like music and the sea . Yesterday the old dog and the woman heard a song by the ocean . The man said that
dogs , men and women like flat white coffee . Music is joy . Dog days bring rain , sadness and tea to every town ."""

_COMMON = dict(
    vocab_size=VOCABULARY,
    hidden_size=32,
    intermediate_size=48,
    num_hidden_layers=2,
    num_attention_heads=4,
    max_position_embeddings=128,
    initializer_range=0.2,
    pad_token_id=0,
    bos_token_id=1,
    eos_token_id=1,
)
_GROUPED = dict(num_key_value_heads=2, head_dim=8)
_MIXED = dict(_GROUPED, sliding_window=WINDOW, layer_types=["sliding_attention", "full_attention"])
_EXPERTS = dict(num_experts=4, num_experts_per_tok=2, moe_intermediate_size=16)
_LINEAR = dict(
    _GROUPED,
    layer_types=["linear_attention", "full_attention"],
    linear_key_head_dim=8,
    linear_value_head_dim=8,
    linear_num_key_heads=2,
    linear_num_value_heads=4,
)
_LLAMA3_ROPE = dict(
    rope_type="llama3",
    rope_theta=5e5,
    factor=8.0,
    low_freq_factor=1.0,
    high_freq_factor=4.0,
    original_max_position_embeddings=16,
)
LONGROPE_THRESHOLD = 17
_LONGROPE = dict(rope_type="longrope", rope_theta=1e4, short_factor=[1.0] * 4, long_factor=[3.0, 5.0, 7.0, 9.0])

# name: (model type, the lookahead that it should take, its own settings)
FAMILIES = {
    "llama": ("llama", "siblings", dict(_GROUPED, rope_parameters=_LLAMA3_ROPE)),
    "gpt2": ("gpt2", "siblings", {}),
    "gpt_neox": ("gpt_neox", "siblings", {}),
    "opt": ("opt", "siblings", dict(ffn_dim=48, word_embed_proj_dim=16, init_std=0.2)),
    "phi": ("phi", "siblings", {}),
    "olmo2": ("olmo2", "siblings", dict(num_key_value_heads=2)),
    "qwen2": ("qwen2", "siblings", _GROUPED),
    "qwen2_sliding": ("qwen2", "siblings", dict(_MIXED, use_sliding_window=True)),
    "qwen2_moe": ("qwen2_moe", "siblings", dict(_GROUPED, **_EXPERTS, shared_expert_intermediate_size=16)),
    "qwen3": ("qwen3", "siblings", _GROUPED),
    "qwen3_moe": ("qwen3_moe", "siblings", dict(_GROUPED, **_EXPERTS)),
    "mistral": ("mistral", "siblings", dict(_GROUPED, sliding_window=WINDOW)),
    "mixtral": ("mixtral", "siblings", dict(_GROUPED, num_local_experts=4, sliding_window=WINDOW)),
    "cohere": ("cohere", "siblings", dict(num_key_value_heads=2, logit_scale=0.5, tie_word_embeddings=False)),
    "granite": ("granite", "siblings", dict(num_key_value_heads=2, logits_scaling=3.0, attention_multiplier=0.2)),
    "deepseek_v3": (
        "deepseek_v3",
        "siblings",
        dict(num_key_value_heads=4, kv_lora_rank=8, q_lora_rank=16, qk_rope_head_dim=4, qk_nope_head_dim=8)
        | dict(v_head_dim=6, n_routed_experts=4, num_experts_per_tok=2, n_group=1, topk_group=1)
        | dict(first_k_dense_replace=1, moe_intermediate_size=16),
    ),
    "falcon": ("falcon", "siblings" if hasattr(modeling_falcon, "eager_attention_forward") else "rows", {}),
    "gemma": ("gemma", "siblings", dict(_GROUPED, tie_word_embeddings=False)),
    "gemma2": ("gemma2", "siblings", dict(_MIXED, final_logit_softcapping=2.0, attn_logit_softcapping=1.0)),
    "gemma3": ("gemma3_text", "siblings", _MIXED),
    "gemma4": (
        "gemma4_text",
        "siblings",
        dict(_MIXED, num_hidden_layers=4, layer_types=_MIXED["layer_types"] * 2, num_kv_shared_layers=2)
        | dict(global_head_dim=16, vocab_size_per_layer_input=VOCABULARY, hidden_size_per_layer_input=8),
    ),
    "gpt_oss": ("gpt_oss", "siblings", dict(_MIXED, num_local_experts=4, num_experts_per_tok=2)),
    "phi3": ("phi3", "siblings", dict(num_key_value_heads=2, sliding_window=WINDOW)),
    "phi3_longrope": (
        "phi3",
        "siblings",
        dict(num_key_value_heads=2, original_max_position_embeddings=LONGROPE_THRESHOLD, rope_parameters=_LONGROPE),
    ),
    "smollm3": ("smollm3", "siblings", dict(num_key_value_heads=2, no_rope_layers=[1, 0])),
    "olmo3": ("olmo3", "siblings", dict(_MIXED)),
    "starcoder2": ("starcoder2", "siblings", dict(num_key_value_heads=2, sliding_window=WINDOW)),
    "glm4": ("glm4", "siblings", _GROUPED),
    "bloom": ("bloom", "rows", {}),
    "falcon_alibi": ("falcon", "rows", dict(alibi=True)),
    "mpt": ("mpt", "rows", dict(max_seq_len=128)),
    "lfm2": ("lfm2", "siblings", dict(num_key_value_heads=2, layer_types=["conv", "full_attention"])),
    "qwen3_next": ("qwen3_next", "siblings", dict(_LINEAR, **_EXPERTS, shared_expert_intermediate_size=16)),
    "qwen3_5": ("qwen3_5_text", "siblings", _LINEAR),
    "gpt_neo": ("gpt_neo", "rows", dict(attention_types=[[["global", "local"], 1]], window_size=WINDOW)),
    "llama4": (
        "llama4_text",
        "rows",
        dict(_GROUPED, attention_chunk_size=WINDOW, num_local_experts=2, intermediate_size_mlp=48)
        | dict(no_rope_layers=[1, 0]),
    ),
    "mamba": ("mamba", "rows", dict(state_size=4)),
    "recurrent_gemma": (
        "recurrent_gemma",
        "recompute",
        dict(num_key_value_heads=1, lru_width=32, block_types=["recurrent", "attention"]),
    ),
}


_VISION = dict(
    hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2, image_size=8, patch_size=4
)
IMAGE_TOKEN = VOCABULARY - 1

# model type: (the family of its language model, its own settings)
WITH_IMAGES = {
    "gemma3": ("gemma3", dict(vision_config=_VISION, image_token_index=IMAGE_TOKEN, mm_tokens_per_image=4)),
    "gemma4": ("gemma4", dict(image_token_id=IMAGE_TOKEN)),
    "llava": ("llama", dict(vision_config=_VISION, image_token_index=IMAGE_TOKEN, vision_feature_layer=-1)),
    "mistral3": ("mistral", dict(vision_config=_VISION | dict(head_dim=8), image_token_index=IMAGE_TOKEN)),
    "qwen3_5": ("qwen3_5", dict(vision_config=dict(depth=1, hidden_size=16, intermediate_size=16, num_heads=2))),
}


def build_with_images(model_type):
    family, settings = WITH_IMAGES[model_type]
    text = build(family).config.to_dict()
    config = AutoConfig.for_model(model_type, text_config=text, initializer_range=0.2, **copy.deepcopy(settings))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = AutoModelForImageTextToText.from_config(config).eval()
    model.generation_config.eos_token_id = None
    return model


def build(family="llama", seed=0, **changes):
    model_type, _, settings = FAMILIES[family]
    settings = {**_COMMON, **settings, **changes}
    attention = settings.pop("attention", "eager" if family == "gemma2" else None)
    config = AutoConfig.for_model(model_type, **settings)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = AutoModelForCausalLM.from_config(config, attn_implementation=attention).eval()
        if (bias := model.get_output_embeddings().bias) is not None:
            torch.nn.init.normal_(bias)
    model.generation_config.eos_token_id = None
    return model


@cache
def _trained(style):
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>" if style == "sentencepiece" else None))
    if style == "sentencepiece":
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        tokenizer.decoder = decoders.Metaspace(prepend_scheme="first")
        alphabet = [chr(code) for code in range(33, 127)] + ["\n"]
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    special = ["<pad>", "<eos>", "<unk>"]
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator([" " + " ".join(_TEXT.split())], trainer)
    return tokenizer.to_str()


def tokenizer(style="byte-level", pad_token="<pad>"):
    """It has fewer tokens than the models' heads have rows, as many real ones do."""
    return PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_trained(style)),
        pad_token=pad_token,
        eos_token="<eos>",
        unk_token="<unk>",
        padding_side="left",
        model_input_names=["input_ids", "attention_mask"],
    )


def mistral_tokenizer(style):
    """Mistral's own backend, on a real `tekken` or `sentencepiece` vocabulary that its package ships."""
    name = {"tekken": "tekken_240911.json", "sentencepiece": "mistral_instruct_tokenizer_240323.model.v3"}[style]
    return MistralCommonBackend(files("mistral_common") / "data" / name, padding_side="left")
