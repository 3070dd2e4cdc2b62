"""What we need from `generate` that transformers doesn't pass on or make public."""

import inspect
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache, DynamicLayer, GenerationMixin, MaxLengthCriteria, StopStringCriteria

from ....errors import ConceptError
from ..internals import require
from ..model.prompt import Prompt
from ..model.unwrapping import Model

_LOCALS = (
    *("self", "generation_config", "input_ids", "model_kwargs", "streamer", "assistant_model"),
    *("prepared_stopping_criteria", "prepared_logits_processor"),
)
CACHE_NAMES = ("cache", "past_key_values", "cache_params")
_TEXT_ARGUMENTS = {*CACHE_NAMES, "attention_mask", "position_ids", "inputs_embeds", "use_cache", "logits_to_keep"}
_MEDIA = ("mm_", "pixel_values", "image_", "video_", "input_features")
_OUTPUT_FLAGS = {"output_attentions", "output_hidden_states"}


@dataclass(frozen=True, eq=False)
class Call:
    """One running call of `generate`."""

    model: Model
    config: Any  # its own copy of the GenerationConfig, so it also identifies the call
    input_ids: Tensor
    arguments: dict[str, Any]  # for the model
    streamer: Any = None
    assistant: Any = None
    criteria: Any = ()  # for stopping
    processors: Any = ()  # of the logits, with temperature and truncation at the end

    @property
    def copies(self) -> int:
        """The rows that each prompt was expanded into."""
        return max(self.config.num_beams or 1, self.config.num_return_sequences or 1)

    @property
    def start(self) -> int:
        """The column of the ids at which generated tokens begin."""
        return self.input_ids.shape[1]

    @property
    def max_length(self) -> int:
        """A user's own criterion replaces the one that the configuration would give."""
        limits = [criterion.max_length for criterion in self.criteria or () if type(criterion) is MaxLengthCriteria]
        return min(limits, default=self.config.max_length)

    @property
    def cache(self) -> Any:
        return next((self.arguments[name] for name in CACHE_NAMES if self.arguments.get(name) is not None), None)

    @property
    def shows_cache(self) -> bool:
        """Whether the caller sees the cache afterwards."""
        is_returned = self.config.return_dict_in_generate and self.config.use_cache
        return bool(is_returned or getattr(self.cache, "_is_user_defined", False))

    @property
    def has_plain_cache(self) -> bool:
        return type(self.cache) is DynamicCache and not self.cache.offloading

    @property
    def has_whole_cache(self) -> bool:
        """Whether the cache keeps every token's keys and values as they were computed."""
        return self.has_plain_cache and all(type(layer) is DynamicLayer for layer in self.cache.layers)

    @property
    def ends(self) -> list[int]:
        """The tokens that end a text."""
        owners = [self.config, *(criterion for criterion in self.criteria or () if hasattr(criterion, "eos_token_id"))]
        return [token for owner in owners for token in end_tokens(owner)]

    @property
    def stops(self) -> tuple[str, ...]:
        criteria = (criterion for criterion in self.criteria or () if isinstance(criterion, StopStringCriteria))
        return tuple(stop for criterion in criteria for stop in criterion.stop_strings)

    def prompt(self) -> Prompt:
        """The prompts, if tokens or embeddings and a mask say all there is to know of them."""
        given = {name for name, value in self.arguments.items() if self._says_something(name, value)}
        if unknown := given - _TEXT_ARGUMENTS - _OUTPUT_FLAGS:
            names = ", ".join(sorted(unknown))
            names = f"images, video or audio ({names})" if any(name.startswith(_MEDIA) for name in unknown) else names
            raise ConceptError(f"Guidance reads text only, and can't take {names} into account.")
        content = self.arguments["inputs_embeds"] if "inputs_embeds" in given else self.input_ids
        mask = self.arguments.get("attention_mask")
        if mask is None:
            width = getattr(self.config, "_mask_length", content.shape[1])
            mask = torch.ones(len(content), width, dtype=torch.long)
        device = input_device(self.model, content)
        prompt = Prompt(content.to(device), mask.to(device))
        prompt.check(self.model)
        positions, real = self.arguments.get("position_ids"), prompt.mask.bool()
        if positions is not None and positions.ndim == 2:
            counted = real.cumsum(1) - 1
            if positions.shape[1] != real.shape[1] or ((positions.to(device) != counted) & real).any():
                raise ConceptError(
                    "Guidance counts positions from the attention mask, and can't take other position_ids. "
                    "With the cache of an earlier turn, pass the whole text."
                )
        return prompt

    def _says_something(self, name: str, value: Any) -> bool:
        """A model that takes images gets some empty arguments with plain text too."""
        if value is None or (isinstance(value, dict) and all(part is None for part in value.values())):
            return False
        is_types = name.endswith("token_type_ids") and self.model.config.model_type != "gpt2"  # it embeds even type 0
        return not is_types or bool(value.any())


def enclosing_call() -> Call | None:
    """The innermost `generate` on this thread's stack.

    transformers tells a processor nothing of the mask or of where a call begins, and withholds the streamer from a
    `custom_generate` callable, whose reader would then hang. Its frame has them all.
    """
    code, frame = inspect.unwrap(GenerationMixin.generate).__code__, inspect.currentframe()
    missing = set(_LOCALS) - {*code.co_varnames, *code.co_cellvars}
    require(not missing, f"generate has no variable named {', '.join(sorted(missing))}")
    while frame is not None and frame.f_code is not code:
        frame = frame.f_back
    names = {} if frame is None else frame.f_locals
    if not names.keys() >= set(_LOCALS):  # none, or one that has handed over to a loop from the hub
        return None
    return Call(*(names[name] for name in _LOCALS))


def end_tokens(owner: Any) -> list[int]:
    return [] if owner.eos_token_id is None else torch.as_tensor(owner.eos_token_id).flatten().tolist()


def input_device(model: Model, tensor: Tensor) -> torch.device:
    return tensor.device if model.device.type == "meta" else model.device
