"""What a model's configuration and cache show of it: its kinds of layer, and the limits on its positions."""

import inspect
from typing import Any

from transformers import DynamicCache

from ..internals import member, require
from .unwrapping import Model

# Cache layers whose whole state `reorder_cache` is known to copy.
_FORKABLE_LAYERS = frozenset(
    {
        *("DummyLayer", "DynamicLayer", "DynamicSlidingWindowLayer", "LinearAttentionLayer"),
        *("LinearAttentionAndFullAttentionLayer", "LinearAttentionAndSlidingWindowAttentionLayer"),
    }
)
# These keep state inside their modules, where no cache operation reaches it.
_STATEFUL_FAMILIES = frozenset({"recurrent_gemma"})


def cache_forks(model: Model) -> bool:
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
    """For each layer, the tokens that it sees, if it doesn't see all. The last layers may use earlier ones' keys."""
    config = model.config.get_text_config(decoder=True)
    windows = [getattr(layer, "sliding_window", None) for layer in member(new_cache(model), "layers")]
    kinds = list(getattr(config, "layer_types", None) or ())
    slides = "sliding_attention" in kinds if kinds else bool(getattr(config, "sliding_window", None))
    require(any(windows) == slides, "the cache's layers don't give their sliding windows")
    return [windows[kinds.index(kind)] for kind in kinds] if kinds else windows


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
