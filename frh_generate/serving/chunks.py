"""Replies in the shapes of OpenAI's chats and completions, whole or as a stream's chunks."""

import time
import uuid
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from .policy import Own
from .requests import Delta, Ending, Event, ServedRequest, ToolCall

Json = dict[str, Any]


class Choices:
    """It takes the events of a request's replies, by their index."""

    def __init__(self, replies: list[ServedRequest], model: str, is_chat: bool, reveals: bool, has_usage: bool) -> None:
        self._replies, self._is_chat, self._reveals, self._has_usage = replies, is_chat, reveals, has_usage
        self.id = f"{'chat' * is_chat}cmpl-{uuid.uuid4().hex}"
        self._head = {"id": self.id, "created": int(time.time()), "model": model}
        self._messages: list[Json] = [{} for _ in replies]
        self._endings: dict[int, Ending] = {}

    def chunks(self, index: int, event: Event) -> Iterator[Json | str]:
        """Note an event, and give it as a stream's chunk."""
        message = self._messages[index]
        delta: Json = {} if message else {"role": "assistant"}
        message["role"] = "assistant"
        if isinstance(event, Delta):
            key = "reasoning_content" if event.is_reasoning else "content"
            delta[key], message[key] = event.text, message.get(key, "") + event.text
        elif isinstance(event, ToolCall):
            call = {"id": call_id(), "type": "function", "function": event._asdict()}
            delta["tool_calls"] = [{"index": len(message.setdefault("tool_calls", [])), **call}]
            message["tool_calls"].append(call)
        elif isinstance(event, Ending):
            self._endings[index] = event
        choice = self._choice(index, {"delta": delta} if self._is_chat else {"text": delta.get("content", "")})
        yield self._body(".chunk", [choice]) | self._report(choice)
        if len(self._endings) == len(self._replies):
            yield from [self._body(".chunk", []) | {"usage": self._usage()}] * self._has_usage
            yield "[DONE]"

    def failure(self, refusal: Json) -> Json:
        return refusal

    def whole(self) -> Json:
        choices = []
        for index, message in enumerate(self._messages):
            empty = {"content": None if "tool_calls" in message else ""}
            body = {"message": empty | message} if self._is_chat else {"text": message.get("content", "")}
            choices.append(self._choice(index, body))
        return self._body("", choices) | self._report(choices[0]) | {"usage": self._usage()}

    def _body(self, suffix: str, choices: list[Json]) -> Json:
        kind = f"chat.completion{suffix}" if self._is_chat else "text_completion"
        return self._head | {"object": kind, "choices": choices}

    def _choice(self, index: int, body: Json) -> Json:
        ending = self._endings.get(index)
        choice = {"index": index, **body, "logprobs": None, "finish_reason": ending and ending.reason}
        return choice | ({"frh": report(ending, self._reveals)} if ending else {})

    def _report(self, choice: Json) -> Json:
        """A single reply's is also at the top."""
        return {"frh": choice["frh"]} if "frh" in choice and len(self._replies) == 1 else {}

    def _usage(self) -> Json:
        prompt = sum({id(reply.prompt): len(reply.prompt) for reply in self._replies}.values())
        written = sum(ending.tokens for ending in self._endings.values())
        return {"prompt_tokens": prompt, "completion_tokens": written, "total_tokens": prompt + written}


def report(ending: Ending, reveals: bool) -> Json:
    """What a client learns of its reply's guidance."""
    taken_back = [asdict(own) if reveals else {"reason": own.reason} for _, own in ending.taken_back]
    reported = [own for own in ending.reported if reveals or isinstance(own.term, Own)]
    rules = [*(own.term for _, own in ending.taken_back), *(own.term for own in reported)]
    return {
        "ok": not (ending.missing or ending.has_discouraged),
        "outcome": ending.outcome,
        "missing": ending.missing,
        "gave_up": ending.reason == "content_filter",
        "taken_back": taken_back,
        "rules": list(dict.fromkeys(rule for rule in rules if isinstance(rule, Own) or (rule and reveals))),
        "reported": list(map(asdict, reported)),
    }


def call_id() -> str:
    """Of the length that Mistral's templates need."""
    return uuid.uuid4().hex[:9]
