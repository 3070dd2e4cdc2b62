"""Continuing many prompts without changing the user's tokenizer or depending on the checkpoint's settings."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from os.path import commonprefix
from typing import Any

import torch
from torch import Tensor

from ....errors import ConceptError, check_chat
from ....head.chat import CALLS, CHANNEL, REASONING
from ....io.columns import ends_in_reply, trimmed
from ..model.families import context_length
from ..model.prompt import Prompt
from ..model.unwrapping import Model
from .call import end_tokens, input_device

_SYSTEM = "system", "developer"
_BREAK = "\U0010fffe"  # a noncharacter, at which a chat is tokenised in two parts


def has_chat_template(tokenizer: Any) -> bool:
    """Mistral's own tokenizer writes chats in code."""
    return bool(getattr(tokenizer, "chat_template", None)) or _is_mistrals(tokenizer)


def _is_mistrals(tokenizer: Any) -> bool:
    return any(kind.__name__ == "MistralCommonBackend" for kind in type(tokenizer).__mro__)


def encode_prompts(
    tokenizer: Any, prompts: Sequence[Any], chat: bool, system: str | None = None, thinking: bool = True, **values: Any
) -> list[list[int]]:
    """With `chat`, each prompt is a user's message, or a list of messages. `values` are for the template."""
    check_chat(chat, system, thinking)
    if not chat:
        return tokenizer(list(map(trimmed, prompts)), verbose=False).input_ids
    if not has_chat_template(tokenizer):
        name = tokenizer.name_or_path or "The tokenizer"
        raise ConceptError(f"{name} has no chat template, so it takes only plain prompts.")
    conversations = [[{"role": "user", "content": p}] if isinstance(p, str) else p for p in prompts]
    if system is not None:
        first = {"role": "system", "content": system}
        conversations = [c if c[0]["role"] == "system" else [first, *c] for c in conversations]
    return [_keeping_systems(tokenizer, conversation, thinking, values) for conversation in conversations]


def _keeping_systems(tokenizer: Any, messages: list[Any], thinking: bool, values: dict[str, Any]) -> list[int]:
    """Where a template would drop or refuse a later system message, they all become the first."""
    write = partial(_encode_chat, tokenizer, thinking=thinking, values=values)
    later = [number for number, message in enumerate(messages) if number and message["role"] in _SYSTEM]
    if not later:
        return write(messages)
    blanked = [{**own, "content": ""} if number == later[-1] else own for number, own in enumerate(messages)]
    with suppress(ConceptError):
        if (ids := write(messages)) != write(blanked):
            return ids
    texts = [message["content"] for message in messages if message["role"] in _SYSTEM]
    if not all(isinstance(text, str) for text in texts):
        return write(messages)
    others = [message for message in messages if message["role"] not in _SYSTEM]
    return write([{"role": "system", "content": "\n\n".join(texts)}, *others])


def _encode_chat(tokenizer: Any, messages: list[Any], thinking: bool, values: dict[str, Any]) -> list[int]:
    """A last message of the assistant's is continued. Any other gets a reply."""
    goes_on = ends_in_reply(messages)
    ending = {"continue_final_message": goes_on, "add_generation_prompt": not goes_on}
    try:
        if _is_mistrals(tokenizer):  # it never reads a control token out of text
            tools = {"tools": values["tools"]} if "tools" in values else {}
            return tokenizer.apply_chat_template(messages, **ending, **tools)["input_ids"]
        messages, values = (
            [_as_text(message, tokenizer, message["role"]) for message in messages],
            _as_text(values, tokenizer),
        )
        write = partial(tokenizer.apply_chat_template, messages, tokenize=False, **ending, **values)
        switch = {"thinking": True} if values.get("enable_thinking") else {}  # as other templates name it
        text = write(**switch) if thinking else write(enable_thinking=False, thinking=False)
        has_no_switch = not (thinking or goes_on) and text == write(enable_thinking=True, thinking=True)
    except Exception as error:  # templates and Mistral's checks raise errors of many kinds
        raise ConceptError(f"The chat template refuses these messages: {error}") from error
    if has_no_switch:
        text += _no_reasoning(text, str(tokenizer.chat_template))
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise ConceptError("A chat message isn't valid Unicode.") from error
    first, *rest = text.split(_BREAK)
    # SentencePiece marks the start of a text as if it were a space, so each later part is spelt after a line break.
    lead, ids, *later = tokenizer(
        ["\n", first, *(f"\n{p}" for p in rest)], add_special_tokens=False, verbose=False
    ).input_ids
    return ids + [token for part in later for token in part[len(commonprefix([lead, part])) :]]


def _as_text(value: Any, tokenizer: Any, role: str = "system") -> Any:
    """A message, with a break in each control token. The system and the model may use the template's tags."""
    if isinstance(value, Mapping):
        return {key: _as_text(part, tokenizer, role) for key, part in value.items()}
    if isinstance(value, list):
        return [_as_text(part, tokenizer, role) for part in value]
    if not isinstance(value, str):
        return value
    template = "" if role in ("system", "assistant") else f"{tokenizer.chat_template} {REASONING} {CALLS}"
    for token in tokenizer.added_tokens_decoder.values():
        if (tag := token.content) in value and (token.special or (tag[0] in "<[" and tag in template)):
            value = value.replace(tag, f"{tag[0]}{_BREAK}{tag[1:]}")
    return value


def _no_reasoning(text: str, template: str) -> str:
    """What takes a chat past the model's reasoning, if it has any."""
    if CHANNEL in template:
        return f"{CHANNEL}final<|message|>"
    for opener, closer in REASONING.items():
        if closer in template or opener in template:
            is_closed, is_open = (text.rstrip().endswith(tag) for tag in (closer, opener))
            return "" if is_closed else f"{'' if is_open else opener}\n{closer}\n\n"
    return ""


def check_room(model: Model, prompts: Sequence[Sequence[int]], new_tokens: int) -> None:
    context, longest = context_length(model), max(range(len(prompts)), key=lambda index: len(prompts[index]))
    if context and len(prompts[longest]) + new_tokens > context:
        subject = f"Prompt {longest + 1}" if len(prompts) > 1 else "The prompt"
        raise ConceptError(
            f"{subject} has {len(prompts[longest])} tokens. With {new_tokens} new ones, that is more than "
            f"the model's context of {context}."
        )


def similar_lengths(prompts: Sequence[Sequence[int]], size: int) -> list[list[int]]:
    """Indices in batches of up to `size`, longest first. No batch is mostly padding."""
    batches: list[list[int]] = []
    for index in sorted(range(len(prompts)), key=lambda index: -len(prompts[index])):
        if not batches or len(batches[-1]) == size or len(prompts[batches[-1][0]]) > 1.5 * len(prompts[index]) + 16:
            batches.append([])
        batches[-1].append(index)
    return batches


def left_padded(model: Model, rows: Sequence[Sequence[int]]) -> dict[str, Tensor]:
    prompt = Prompt.of(rows, input_device(model, torch.empty(0)))
    return {"input_ids": prompt.content, "attention_mask": prompt.mask}


def continue_greedily(model: Model, rows: Sequence[Sequence[int]], new_tokens: int, **options: Any) -> list[list[int]]:
    """Each row's new tokens, without its end token. One batch."""
    ends = end_tokens(model.generation_config)
    inputs = left_padded(model, rows)
    plain = {"do_sample": False, "num_beams": 1, "num_return_sequences": 1, "return_dict_in_generate": False}
    output = model.generate(
        **inputs, **plain, max_new_tokens=new_tokens, use_cache=True, pad_token_id=(*ends, 0)[0], **options
    )
    generated = output[:, inputs["input_ids"].shape[1] :].tolist()
    return [row[: next((i for i, token in enumerate(row) if token in ends), None)] for row in generated]
