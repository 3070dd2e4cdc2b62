"""Replies in the shapes of OpenAI's API, whole or as a stream's chunks."""

import time
import uuid
from dataclasses import asdict
from typing import Any

from .policy import Own
from .requests import Delta, Ending, Event, ServedRequest, ToolCall

Json = dict[str, Any]


class Response:
    """It takes the events of a request's replies, by their index."""

    def __init__(self, replies: list[ServedRequest], model: str, is_chat: bool, reveals: bool) -> None:
        self._replies, self._is_chat, self._reveals = replies, is_chat, reveals
        self.id = f"{'chat' * is_chat}cmpl-{uuid.uuid4().hex}"
        self._head = {"id": self.id, "created": int(time.time()), "model": model}
        self._messages: list[Json] = [{} for _ in replies]
        self._endings: dict[int, Ending] = {}

    def chunk(self, index: int, event: Event) -> Json:
        """Note an event, and give it as a stream's chunk."""
        message = self._messages[index]
        delta: Json = {} if message else {"role": "assistant"}
        message["role"] = "assistant"
        if isinstance(event, Delta):
            key = "reasoning_content" if event.is_reasoning else "content"
            delta[key], message[key] = event.text, message.get(key, "") + event.text
        elif isinstance(event, ToolCall):
            call = {"id": uuid.uuid4().hex[:9], "type": "function", "function": event._asdict()}  # as Mistral needs
            delta["tool_calls"] = [{"index": len(message.setdefault("tool_calls", [])), **call}]
            message["tool_calls"].append(call)
        elif isinstance(event, Ending):
            self._endings[index] = event
        choice = self._choice(index, {"delta": delta} if self._is_chat else {"text": delta.get("content", "")})
        return self._body(".chunk", [choice]) | self._report(choice)

    def whole(self) -> Json:
        choices = []
        for index, message in enumerate(self._messages):
            empty = {"content": None if "tool_calls" in message else ""}
            body = {"message": empty | message} if self._is_chat else {"text": message.get("content", "")}
            choices.append(self._choice(index, body))
        return self._body("", choices) | self._report(choices[0]) | {"usage": self._usage()}

    def usage_chunk(self) -> Json:
        return self._body(".chunk", []) | {"usage": self._usage()}

    def _body(self, suffix: str, choices: list[Json]) -> Json:
        kind = f"chat.completion{suffix}" if self._is_chat else "text_completion"
        return self._head | {"object": kind, "choices": choices}

    def _choice(self, index: int, body: Json) -> Json:
        ending = self._endings.get(index)
        choice = {"index": index, **body, "logprobs": None, "finish_reason": ending and ending.reason}
        if ending is None:
            return choice
        taken_back = [asdict(own) if self._reveals else {"reason": own.reason} for _, own in ending.taken_back]
        reported = [own for own in ending.reported if self._reveals or isinstance(own.term, Own)]
        rules = [*(own.term for _, own in ending.taken_back), *(own.term for own in reported)]
        report = {
            "ok": not (ending.missing or ending.has_discouraged),
            "outcome": ending.outcome,
            "missing": ending.missing,
            "gave_up": ending.reason == "content_filter",
            "taken_back": taken_back,
            "rules": list(dict.fromkeys(rule for rule in rules if isinstance(rule, Own) or (rule and self._reveals))),
            "reported": list(map(asdict, reported)),
        }
        return choice | {"frh": report}

    def _report(self, choice: Json) -> Json:
        """A single reply's is also at the top."""
        return {"frh": choice["frh"]} if "frh" in choice and len(self._replies) == 1 else {}

    def _usage(self) -> Json:
        prompt = sum({id(reply.prompt): len(reply.prompt) for reply in self._replies}.values())
        written = sum(ending.tokens for ending in self._endings.values())
        return {"prompt_tokens": prompt, "completion_tokens": written, "total_tokens": prompt + written}
