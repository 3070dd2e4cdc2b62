"""What we need from `generate` that transformers doesn't pass on or make public."""

import inspect
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationMixin

from ....errors import ConceptError
from ..model.prompt import Prompt
from ..model.unwrapping import Model

_GENERATE = inspect.unwrap(GenerationMixin.generate).__code__
CACHE_NAMES = ("cache", "past_key_values", "cache_params")
_TEXT_ARGUMENTS = {*CACHE_NAMES, "attention_mask", "position_ids", "inputs_embeds", "use_cache", "logits_to_keep"}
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

    @property
    def copies(self) -> int:
        """The rows that each prompt was expanded into."""
        return max(self.config.num_beams or 1, self.config.num_return_sequences or 1)

    @property
    def start(self) -> int:
        """The column of the ids at which generated tokens begin."""
        return self.input_ids.shape[1]

    @property
    def cache(self) -> Any:
        return next((self.arguments[name] for name in CACHE_NAMES if self.arguments.get(name) is not None), None)

    @property
    def ends(self) -> list[int]:
        """The tokens that end a text."""
        owners = [self.config, *(criterion for criterion in self.criteria if hasattr(criterion, "eos_token_id"))]
        return [token for owner in owners for token in end_tokens(owner)]

    def prompt(self) -> Prompt:
        """The prompts, if tokens or embeddings and a mask say all there is to know of them."""
        given = {name for name, value in self.arguments.items() if value is not None}
        if (types := self.arguments.get("token_type_ids")) is not None and self.model.config.model_type != "gpt2":
            given -= set() if types.any() else {"token_type_ids"}  # GPT-2 embeds even type 0
        if unknown := given - _TEXT_ARGUMENTS - _OUTPUT_FLAGS:
            raise ConceptError(f"Guidance reads text only, and can't take {', '.join(sorted(unknown))} into account.")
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


def enclosing_call() -> Call | None:
    """The innermost `generate` on this thread's stack.

    transformers tells a processor nothing of the mask or of where a call begins, and withholds the streamer from a
    `custom_generate` callable, whose reader would then hang. Its frame has them all.
    """
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not _GENERATE:
        frame = frame.f_back
    names = {} if frame is None else frame.f_locals
    if not {"self", "generation_config", "input_ids", "model_kwargs"} <= names.keys():
        return None
    required = (names[name] for name in ("self", "generation_config", "input_ids", "model_kwargs"))
    return Call(*required, names["streamer"], names["assistant_model"], names["stopping_criteria"] or ())  # type: ignore[call-arg]


def end_tokens(owner: Any) -> list[int]:
    return [] if owner.eos_token_id is None else torch.as_tensor(owner.eos_token_id).flatten().tolist()


def input_device(model: Model, tensor: Tensor) -> torch.device:
    return tensor.device if model.device.type == "meta" else model.device
