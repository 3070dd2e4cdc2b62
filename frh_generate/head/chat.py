"""What a chat template shows of a model's turns, its reasoning and its tool calls."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, groupby
from os.path import commonprefix
from typing import Any, NamedTuple

from .tokens import Tokens

CHANNEL = "<|channel|>"  # gpt-oss names a channel for each message, and only some channels are shown to the user
# Each opening tag with its closing one. Without that, a call is the rest of the reply.
REASONING = {
    "<think>": "</think>",  # Qwen, DeepSeek, SmolLM3, GLM, Olmo
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",  # Mistral
    "<|START_THINKING|>": "<|END_THINKING|>",  # Cohere
    "<|channel>": "<channel|>",  # Gemma 4
}
CALLS = {
    "<tool_call>": "</tool_call>",
    "<|tool_call>": "<tool_call|>",  # Gemma 4
    "<|tool_call_start|>": "<|tool_call_end|>",  # LFM2
    "<function_calls>": "</function_calls>",  # Olmo
    "<|START_ACTION|>": "<|END_ACTION|>",  # Cohere
    "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",  # DeepSeek
    "<|tool_call|>": "",  # Granite, Phi
    "[TOOL_CALLS]": "",  # Mistral
    "<|python_tag|>": "",  # Llama
}

_THINKING = re.compile("|".join(map(re.escape, [*REASONING, *REASONING.values()])))
_ASKED = {"role": "user", "content": "Q7"}
_ANSWERED = [_ASKED, {"role": "assistant", "content": "A7"}, {"role": "user", "content": "Q8"}]
_CALL = {"id": "abcdefghi", "type": "function", "function": {"name": "F7", "arguments": {"x": 1}}}
_CALLED = [
    _ASKED,
    {"role": "assistant", "content": "", "tool_calls": [_CALL]},
    {"role": "tool", "name": "F7", "tool_call_id": _CALL["id"], "content": "R7"},
]


class Turn(NamedTuple):
    asked: str
    reply: str


class Chat(NamedTuple):
    """A tokenizer with no template has none of these."""

    opening: str = ""  # before a user's message
    closing: str = ""  # between a user's message and the reply
    result_opening: str | None = None  # what follows `opening`, if a tool's result stands in a user's turn
    result_closing: str = ""  # between a tool's result and the reply, where that isn't `closing`
    tags: Sequence[str] = ()  # the opening tags that are this model's own
    calls_in_json: bool = False  # a tool call has no tag, as in Llama 3.1
    shows_calls: bool = True  # it writes out those of earlier turns

    @classmethod
    def of(cls, tokenizer: Any, tokens: Tokens) -> "Chat":
        asked, answered, called = (_written(tokenizer, tokens, turns) for turns in ([_ASKED], _ANSWERED, _CALLED))
        ends = [_THINKING.split(_text(pieces).partition("Q7")[2])[0] for pieces in (asked, answered)]
        if not (closing := commonprefix(ends).strip()):
            return cls()
        opening = _text(commonprefix([_before(b"Q7", asked)[::-1], _before(b"Q8", answered)[::-1]])[::-1]).strip()
        call, _, ending = _text(called).partition(closing)[2].partition("R7")
        added = set(map(tokens.read, tokens.added))
        last_tag = _text([piece for piece in called if piece in added and piece in ending.encode()][-1:])
        source, special = str(getattr(tokenizer, "chat_template", "")), {tokens.read(t) for t in tokens.special}
        pairs = {**REASONING, **CALLS, CHANNEL: ""}.items()
        return cls(
            opening,
            closing,
            result_opening=call.rpartition(opening)[2].strip() if opening and opening in call else None,
            result_closing="" if closing in ending else last_tag,
            tags=[tag for tag, end in pairs if tag in source or tag.encode() in special or (end and end in source)],
            calls_in_json=call.lstrip().startswith("{"),
            shows_calls="F7" in call or not called,
        )

    def end_of_message(self, prompt: Sequence[int], tokens: Tokens) -> int | None:
        """The place where the user's last message ends, if the prompt is a chat."""
        if not self.closing:
            return None
        pieces, closing = list(map(tokens.read, prompt)), self.closing.encode()
        *turns, _ = b"".join(pieces).split(closing)
        while len(turns) > 1 and self._is_result(turns[-1].decode(errors="replace")):
            turns.pop()
        return _token_at(len(closing.join(turns).rstrip()), pieces) if turns else None

    def last_message(self, prompt: Sequence[int], tokens: Tokens, most: int) -> str | None:
        """Up to `most` tokens from the end of the user's last message, if the prompt is a chat."""
        return parts[-1] if (parts := self._parts(prompt, tokens, most)) else None

    def conversation(self, prompt: Sequence[int], tokens: Tokens) -> tuple[list[Turn], str] | None:
        """A chat's earlier turns without their reasoning, and the user's messages since the last reply."""
        if not (parts := self._parts(prompt, tokens, len(prompt))):
            return None
        turns, asked = [], []
        for part in parts[1:] or parts:  # what precedes the first is the system's
            message, *replies = part.split(self.closing)
            asked.append(message.strip())
            if replies:
                turns.append(Turn(" ".join(asked).strip(), _THINKING.split(replies[-1])[-1].strip()))
                asked = []
        return turns, " ".join(asked).strip()

    def _parts(self, prompt: Sequence[int], tokens: Tokens, most: int) -> list[str]:
        """The text up to that end, parted where a user's message opens. Text that only spells a tag opens none."""
        if (end := self.end_of_message(prompt, tokens)) is None:
            return []
        ids = prompt[max(end - most, 0) : end]
        tags = [
            tag
            for token in tokens.special
            if (tag := tokens.text(token)).strip() and tag in self.opening + self.closing
        ]
        pieces = []
        for is_special, run in groupby(ids, tokens.special.__contains__):
            text = tokens.text(*run)
            pieces.append(text if is_special or not tags else re.sub("|".join(map(re.escape, tags)), " ", text))
        return "".join(pieces).split(self.opening or "\0")

    def start_of_reply(self, prompt: Sequence[int], tokens: Tokens) -> int | None:
        """The place where the model's last turn begins, if the prompt is a chat."""
        pieces = list(map(tokens.read, prompt))
        text, marks = b"".join(pieces), [mark.encode() for mark in (self.closing, self.result_closing) if mark]
        ends = [text.rindex(mark) + len(mark) for mark in marks if mark in text]
        return _token_at(max(ends), pieces) if ends else None

    def _is_result(self, turns: str) -> bool:
        """Whether a reply and the turns after it end with a tool's result."""
        if not self.opening:
            return False
        reply, *others = turns.split(self.opening)
        if not others or self.result_opening is None:
            return not others
        if self.result_opening:
            return others[-1].lstrip().startswith(self.result_opening)
        return len(others) == 1 and any(tag in reply for tag in self.tags if tag in CALLS)


def chat_start(tokenizer: Any, tokens: Tokens) -> tuple[int, ...]:
    """The BOS that the template writes, as Gemma 4's does. One that opens each turn, as SmolLM2's does, is none."""
    bos, written = tokenizer.bos_token_id, _written(tokenizer, tokens, _ANSWERED)
    is_start = bos is not None and written[:1] == [tokens.read(bos)] and written.count(written[0]) == 1
    return (bos,) if is_start else ()


def _written(tokenizer: Any, tokens: Tokens, turns: list[Any]) -> list[bytes]:
    """The bytes of each token of a chat, or nothing if the template refuses it."""
    try:
        ids = tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
    except Exception:  # templates raise errors of many kinds
        return []
    return list(map(tokens.read, ids))


def _text(pieces: Sequence[bytes]) -> str:
    return b"".join(pieces).decode(errors="ignore")


def _before(mark: bytes, pieces: list[bytes]) -> list[bytes]:
    place = b"".join(pieces).find(mark)
    return [piece for piece, end in zip(pieces, accumulate(map(len, pieces)), strict=True) if end <= place]


def _token_at(place: int, pieces: list[bytes]) -> int:
    """The first token that starts at this byte or after it."""
    return bisect_left([0, *accumulate(map(len, pieces))], place)
