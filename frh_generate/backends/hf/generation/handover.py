"""Taking a call over from `generate`, and handing it or its result back."""

from typing import Any

import transformers
from torch import Tensor
from transformers import DynamicCache
from transformers.generation import GenerateDecoderOnlyOutput, GenerationMode

from ....errors import ConceptError
from ..internals import member, require, require_parameters
from ..lanes.choice import path_of
from ..lanes.siblings import SiblingLanes
from ..model.families import cache_argument, new_cache
from ..model.prompt import Prompt
from ..tuning.capture import Capture
from .call import CACHE_NAMES, Call


def check_mode(call: Call) -> None:
    mode = call.config.get_generation_mode(call.assistant)
    if is_assisted(call):
        raise ConceptError(
            "ConceptGuidedDecoding can't do assisted decoding (assistant_model, prompt_lookup_num_tokens). "
            "Drop that option, or use ConceptGuidedLogitsProcessor."
        )
    if mode.value not in ("greedy_search", "sample", "beam_search", "beam_sample"):
        raise ConceptError(f"ConceptGuidedDecoding can't do {mode.value.replace('_', ' ')}.")
    if call.config.num_beams > 1 and call.streamer is not None:
        raise ConceptError("A streamer can't be used with beam search.")


def is_assisted(call: Call) -> bool:
    return bool(call.config.get_generation_mode(call.assistant) == GenerationMode.ASSISTED_GENERATION)


def check_one_reply_a_row(call: Call) -> None:
    if call.config.num_beams > 1 or is_assisted(call):
        raise ConceptError("on_outcome follows one reply a row, which beam search and assisted decoding don't keep.")


def takes_one_pass(call: Call) -> bool:
    """Whether sibling lanes can stand in for the model's own decoding steps."""
    config = call.config
    inner_outputs = config.return_dict_in_generate and (config.output_attentions or config.output_hidden_states)
    return (
        config.num_beams == 1
        and not inner_outputs
        and (call.cache is None or call.has_plain_cache or config.cache_implementation == "static")
        and path_of(call.model).name == "siblings"
    )


def asked_capture(call: Call) -> Capture | None:
    """A static cache is the user's way to ask for a captured step."""
    is_asked = call.config.cache_implementation == "static" and not call.config.disable_compile
    return Capture(call.config.compile_config) if is_asked else None


def prefill(call: Call, prompt: Prompt, capture: Capture | None) -> tuple[SiblingLanes, Any]:
    """Read the prompts as `generate` would. Returns lanes that go on from them, and the cache that those adopt."""
    model, config = call.model, call.config
    if config.cache_implementation == "static" and call.cache is not None:
        call.cache.layers.clear()  # generate made it for this call and, for a chunked prefill, has filled it
    cache = call.cache if type(call.cache) is DynamicCache else new_cache(model)
    arguments = {name: value for name, value in call.arguments.items() if name not in CACHE_NAMES}
    arguments |= {str(cache_argument(model)): cache, "use_cache": True}
    lanes = SiblingLanes(model, prompt, capture)
    require_parameters(read := member(model, "_prefill"), "input_ids", "generation_config", "model_kwargs")
    logits = read(input_ids=call.input_ids, generation_config=config, model_kwargs=arguments).logits[:, -1]
    require(cache.get_seq_length(), "the model leaves the cache that it is given empty")
    if cache.get_seq_length() != prompt.width:
        raise ConceptError("The cache must hold the start of the prompt and no more. Pass the whole text with it.")
    lanes.adopt(cache, logits)
    return lanes, cache


def run_builtin_loop(call: Call, processors: list[Any], stopping_criteria: Any) -> Any:
    """Hand the call back to the loop that `generate` would have chosen."""
    streaming = {} if call.streamer is None else {"streamer": call.streamer}
    loop = member(call.model, "_beam_search" if call.config.num_beams > 1 else "_sample")
    require_parameters(loop, "logits_processor", "stopping_criteria", "generation_config", *streaming)
    return loop(
        call.input_ids,
        logits_processor=transformers.LogitsProcessorList(processors),
        stopping_criteria=stopping_criteria,
        generation_config=call.config,
        **streaming,
        **call.arguments,
    )


def as_output(sequences: Tensor, scores: Any, logits: Any, cache: Any) -> Any:
    name = next(name for name in CACHE_NAMES if name in GenerateDecoderOnlyOutput.__dataclass_fields__)
    fields: dict[str, Any] = {"sequences": sequences, "scores": scores, "logits": logits, name: cache}
    return GenerateDecoderOnlyOutput(**fields)
