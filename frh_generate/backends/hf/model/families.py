"""Which lookahead is exact for a model, and the limits on its positions."""

import inspect
from dataclasses import dataclass
from typing import Any, Literal

from transformers import DynamicCache

from ..internals import member, require
from .changes import foreign_code
from .unwrapping import Model, language_model

# Each is tested against cache-free passes, past its window. A self-test at load time would miss the window cases.
_SIBLING_FAMILIES = frozenset(
    {
        *("cohere", "deepseek_v3", "falcon", "gemma", "gemma2", "gemma3_text", "gemma4_text", "gpt2", "gpt_neox"),
        *("gpt_oss", "granite", "llama", "mistral", "mixtral", "olmo2", "opt", "phi", "phi3"),
        *("qwen2", "qwen2_moe", "qwen3", "qwen3_moe"),
    }
)
# These also take images. Given text alone, they pass it on to a language model, whose own family decides.
_WRAPPING_FAMILIES = frozenset({"gemma3", "gemma4", "llava", "mistral3"})
# Cache layers whose whole state `reorder_cache` is known to copy.
_FORKABLE_LAYERS = frozenset(
    {
        *("DummyLayer", "DynamicLayer", "DynamicSlidingWindowLayer", "LinearAttentionLayer"),
        *("LinearAttentionAndFullAttentionLayer", "LinearAttentionAndSlidingWindowAttentionLayer"),
    }
)
# These keep state inside their modules, where no cache operation reaches it.
_STATEFUL_FAMILIES = frozenset({"recurrent_gemma"})


@dataclass(frozen=True)
class LookaheadPath:
    """How a model's candidates are evaluated. Every path is exact; they differ in speed."""

    name: Literal["siblings", "rows", "recompute"]
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


def lookahead_path(model: Any) -> LookaheadPath:
    """Which lookahead this model takes, and why."""
    return path_of(language_model(model))


def path_of(model: Model) -> LookaheadPath:
    obstacle = _sibling_obstacle(model)
    if obstacle is None:
        family = model.config.model_type
        return LookaheadPath("siblings", f"{family} is known to be exact with k candidates in one pass over one cache")
    if _cache_forks(model):
        return LookaheadPath("rows", f"{obstacle}, so each candidate gets a batch row and a copy of the cache")
    return LookaheadPath("recompute", f"{obstacle}, and its cache can't be copied, so each step reads the whole text")


def _sibling_obstacle(model: Model) -> str | None:
    config = (
        model.config.get_text_config(decoder=True) if model.config.model_type in _WRAPPING_FAMILIES else model.config
    )
    if config.model_type not in _SIBLING_FAMILIES:
        return f"{config.model_type} isn't known to be exact with candidates in one pass"
    if not type(model).__module__.startswith("transformers.models."):
        return f"{type(model).__name__} is custom code"
    if change := foreign_code(model):
        return change
    if getattr(config, "alibi", False):
        return "ALiBi takes positions from the order of the tokens"
    if config.model_type == "falcon" and config._attn_implementation not in ("eager", "sdpa"):
        return "Falcon's flash attention takes no mask"
    return None


def _cache_forks(model: Model) -> bool:
    if cache_argument(model) is None or model.config.model_type in _STATEFUL_FAMILIES:
        return False
    return member(model, "_supports_default_dynamic_cache")() and all(
        type(layer).__name__ in _FORKABLE_LAYERS for layer in new_cache(model).layers
    )


def accepts(model: Model, argument: str) -> bool:
    return argument in inspect.signature(type(model).forward).parameters


def cache_argument(model: Model) -> str | None:
    """What `forward` calls its cache. That varies by family and by release."""
    return next((name for name in ("cache", "past_key_values", "cache_params") if accepts(model, name)), None)


def new_cache(model: Model) -> Any:
    return DynamicCache(config=model.config.get_text_config(decoder=True))


def attention_windows(model: Model) -> list[int | None]:
    """For each layer that has a cache, the tokens that it sees, if it doesn't see all."""
    config = model.config.get_text_config(decoder=True)
    windows = [getattr(layer, "sliding_window", None) for layer in member(new_cache(model), "layers")]
    kinds = getattr(config, "layer_types", None)
    slides = "sliding_attention" in kinds if kinds else bool(getattr(config, "sliding_window", None))
    require(any(windows) == slides, "the cache's layers don't give their sliding windows")
    return windows


def context_length(model: Model) -> int | None:
    config = model.config.get_text_config(decoder=True)
    return getattr(config, "max_position_embeddings", None) or getattr(config, "max_seq_len", None)


def position_limit(model: Model) -> int | None:
    """The size of the model's table of positions. Rotary embeddings have none, and run on past the context."""
    return None if _rope(model) else context_length(model)


def rope_threshold(model: Model) -> int | None:
    """The length beyond which longrope changes frequencies, and so outdates every cached key."""
    rope = _rope(model)
    return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else None


def _rope(model: Model) -> dict[str, Any]:
    return getattr(model.config.get_text_config(decoder=True), "rope_parameters", None) or {}
