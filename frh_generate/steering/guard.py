"""What guidance leaves to the model: its control tokens, its reasoning and its tool calls."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..concepts.concept import Concept
from .base import Decision, Look, Setting, Steering

_REST = "\0rest of the reply"
ASIDES = {
    opener.encode(): closer.encode()
    for opener, closer in {
        "<think>": "</think>",  # Qwen, DeepSeek, SmolLM3, GLM, Olmo
        "<seed:think>": "</seed:think>",
        "[THINK]": "[/THINK]",  # Mistral
        "<|START_THINKING|>": "<|END_THINKING|>",  # Cohere
        "<|channel>": "<channel|>",  # Gemma 4
        "<|channel|>": "final<|message|>",  # gpt-oss, for every channel but the last
        "<tool_call>": "</tool_call>",
        "<|tool_call>": "<tool_call|>",  # Gemma 4
        "<|START_ACTION|>": "<|END_ACTION|>",  # Cohere
        "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",  # DeepSeek
        "<|tool_call|>": _REST,  # Granite, Phi
        "[TOOL_CALLS]": _REST,  # Mistral
        "<|python_tag|>": _REST,  # Llama
    }.items()
}
TAIL = max(map(len, [*ASIDES, *ASIDES.values()]))


class Guarded(NamedTuple):
    inner: Any
    closer: bytes = b""  # what will end the aside that the text is in
    tail: bytes = b""  # the text's end, in which a tag may be begun


class Guard(Steering):
    """Runs a rule outside asides, and keeps each control token as far from the best other token as it was."""

    def __init__(self, inner: Steering, setting: Setting) -> None:
        self._inner, self._tokens = inner, setting.head.vocabulary.tokens
        self._idle = inner.start(None, [])
        self._control = setting.marked(self._tokens.added | setting.ends)

    def start(self, concept: Concept | None, prompt: Sequence[int]) -> Any:
        """A template may open an aside for the model. A tag in an earlier turn says nothing of this one."""
        turn = next((i for i in reversed(range(len(prompt))) if prompt[i] in self._tokens.special), 0)
        text = b"".join(map(self._tokens.read, prompt[turn:]))
        return Guarded(self._inner.start(concept, prompt), *_aside(b"", text))

    def advance(self, state: Any, token: int) -> Any:
        inner = state.inner if state.closer else self._inner.advance(state.inner, token)
        return Guarded(inner, *_aside(state.closer, state.tail + self._tokens.read(token)))

    def decide(self, states: list[Any], scores: Tensor, look: Look, is_last: bool) -> Decision:
        decision = self._inner.decide([self._idle if s.closer else s.inner for s in states], scores, look, is_last)
        guarded, is_wanted = with_control(scores, decision.scores, self._control)
        noted = [s if s.closer else s._replace(inner=inner) for s, inner in zip(states, decision.states, strict=True)]
        parts = None if decision.parts is None else decision.parts.where(~is_wanted[:, :, None], 0)
        return decision._replace(scores=guarded, states=noted, parts=parts)


def with_control(scores: Tensor, guided: Tensor, control: Tensor) -> tuple[Tensor, Tensor]:
    """The `guided` scores with the `control` [V] tokens kept up, and whether [B, 1] the model wants one of those."""
    before, after = (s.masked_fill(control, -torch.inf).amax(1, True) for s in (scores, guided))
    kept_up = torch.maximum(guided, scores + (after - before).nan_to_num(0, 0, 0))
    is_wanted = scores.amax(1, keepdim=True) > before
    guarded = torch.where(is_wanted, scores, torch.where(control, kept_up, guided))
    return guarded.masked_fill_(guided.isneginf(), -torch.inf), is_wanted  # a ban stays: ending would finish a word


def _aside(closer: bytes, text: bytes) -> tuple[bytes, bytes]:
    """The closer that is awaited after `text`, and the end of the text that is in no tag yet."""
    while found := [(text.find(tag), tag) for tag in ([closer] if closer else ASIDES) if tag in text]:
        place, tag = min(found)
        closer, text = b"" if closer else ASIDES[tag], text[place + len(tag) :]
    return closer, text[-TAIL:]
