"""What we need from `generate` that transformers doesn't pass on or make public."""

import inspect
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers import DynamicCache, GenerationMixin
from transformers.generation import GenerateDecoderOnlyOutput, GenerationMode

from ..errors import ConceptError
from .capture import Capture
from .families import cache_argument, new_cache, path_of
from .head import Model
from .lookahead import Lookahead, RowLookahead
from .prompt import Prompt
from .siblings import SiblingLookahead

_GENERATE = inspect.unwrap(GenerationMixin.generate).__code__
_CACHE_NAMES = ("cache", "past_key_values", "cache_params")
_TEXT_ARGUMENTS = {*_CACHE_NAMES, "attention_mask", "position_ids", "inputs_embeds", "use_cache", "logits_to_keep"}
_OUTPUT_FLAGS = {"output_attentions", "output_hidden_states"}
_LATE_PROCESSORS = tuple(
    getattr(transformers, name)
    for name in (
        *(f"{kind}LogitsWarper" for kind in ("Temperature", "TopH", "TopK", "TopP", "MinP", "Typical", "Epsilon")),
        *("EtaLogitsWarper", "WatermarkLogitsProcessor", "SynthIDTextWatermarkLogitsProcessor", "LogitNormalization"),
    )
)


class LateProcessor(transformers.LogitsProcessor):
    """A processor of our own that runs after guidance, as temperature does."""


@dataclass(frozen=True, eq=False)
class Call:
    """One running call of `generate`."""

    model: Model
    config: Any  # its own copy of the GenerationConfig, so it also identifies the call
    input_ids: Tensor
    arguments: dict[str, Any]  # for the model
    streamer: Any = None
    assistant: Any = None

    @property
    def copies(self) -> int:
        """The rows that each prompt was expanded into."""
        return max(self.config.num_beams or 1, self.config.num_return_sequences or 1)

    @property
    def cache(self) -> Any:
        return next((self.arguments[name] for name in _CACHE_NAMES if self.arguments.get(name) is not None), None)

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
    return Call(*required, streamer=names.get("streamer"), assistant=names.get("assistant_model"))  # type: ignore[misc]


def input_device(model: Model, tensor: Tensor) -> torch.device:
    return tensor.device if model.device.type == "meta" else model.device


def own_lookahead(model: Model, prompt: Prompt) -> Lookahead:
    """The fastest exact lookahead that keeps a cache of its own."""
    kinds = {"siblings": SiblingLookahead, "rows": RowLookahead, "recompute": Lookahead}
    return kinds[path_of(model).name](model, prompt)


def split_processors(processors: list[Any]) -> tuple[list[Any], list[Any]]:
    """Those that run before a user's processor, and the temperature, truncation and watermark that run after it."""
    cut = len(processors)
    while cut and isinstance(processors[cut - 1], (LateProcessor, *_LATE_PROCESSORS)):
        cut -= 1
    return processors[:cut], processors[cut:]


def check_mode(call: Call) -> None:
    mode = call.config.get_generation_mode(call.assistant)
    if mode == GenerationMode.ASSISTED_GENERATION:
        raise ConceptError(
            "ConceptGuidedDecoding can't do assisted decoding (assistant_model, prompt_lookup_num_tokens). "
            "Drop that option, or use ConceptGuidedLogitsProcessor."
        )
    if mode.value not in ("greedy_search", "sample", "beam_search", "beam_sample"):
        raise ConceptError(f"ConceptGuidedDecoding can't do {mode.value.replace('_', ' ')}.")
    if call.config.num_beams > 1 and call.streamer is not None:
        raise ConceptError("A streamer can't be used with beam search.")


def takes_one_pass(call: Call) -> bool:
    """Whether the sibling lookahead can stand in for the model's own decoding steps."""
    config, cache = call.config, call.cache
    plain_cache = type(cache) is DynamicCache and not cache.offloading
    inner_outputs = config.return_dict_in_generate and (config.output_attentions or config.output_hidden_states)
    return (
        config.num_beams == 1
        and not inner_outputs
        and (cache is None or plain_cache or config.cache_implementation == "static")
        and path_of(call.model).name == "siblings"
    )


def prefill(call: Call, prompt: Prompt) -> tuple[Tensor, SiblingLookahead]:
    """Read the prompts as `generate` would. Returns the first logits, and the lookahead that takes over the cache."""
    model, config = call.model, call.config
    capture = None
    if config.cache_implementation == "static":
        slots = max(prompt.mask.shape[1] + config.max_length - call.input_ids.shape[1], config.max_cache_len or 0)
        one_device = len(set(getattr(model, "hf_device_map", {}).values())) <= 1
        if one_device and not config.disable_compile:
            capture = Capture(slots, config.compile_config)
    cache = call.cache if type(call.cache) is DynamicCache else new_cache(model)
    arguments = {name: value for name, value in call.arguments.items() if name not in _CACHE_NAMES}
    arguments |= {str(cache_argument(model)): cache, "use_cache": True}
    lookahead = SiblingLookahead(model, prompt, capture)
    logits = model._prefill(call.input_ids, config, arguments).logits[:, -1]
    if cache.get_seq_length() != prompt.mask.shape[1]:
        raise ConceptError("The cache must hold the start of the prompt and no more. Pass the whole text with it.")
    lookahead.adopt(cache, prompt.mask)
    return logits, lookahead


def run_builtin_loop(call: Call, processors: list[Any], stopping_criteria: Any) -> Any:
    """Hand the call back to the loop that `generate` would have chosen."""
    streaming = {} if call.streamer is None else {"streamer": call.streamer}
    loop = call.model._beam_search if call.config.num_beams > 1 else call.model._sample
    return loop(
        call.input_ids,
        logits_processor=transformers.LogitsProcessorList(processors),
        stopping_criteria=stopping_criteria,
        generation_config=call.config,
        **streaming,
        **call.arguments,
    )


def as_output(sequences: Tensor, scores: Any, logits: Any, cache: Any) -> Any:
    name = next(name for name in _CACHE_NAMES if name in GenerateDecoderOnlyOutput.__dataclass_fields__)
    fields: dict[str, Any] = {"sequences": sequences, "scores": scores, "logits": logits, name: cache}
    return GenerateDecoderOnlyOutput(**fields)
