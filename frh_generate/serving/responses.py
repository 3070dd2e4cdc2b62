"""OpenAI's Responses API, without stored state. A request becomes a chat, and only the wire format is its own."""

import time
import uuid
from collections.abc import Iterator
from itertools import count
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from ..errors import ConceptError
from .chunks import Json, call_id, report
from .protocol import ChatCompletion, Count, GuidanceParams, StreamOptions, Strict
from .requests import Delta, Ending, Event, ServedRequest, ToolCall

_TEXTS = "input_text", "output_text", "text"
_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
_SHARED = {"model", "frh", "stream", "temperature", "top_p", "parallel_tool_calls", "metadata"}


class _Text(Strict):
    format: Json = {"type": "text"}
    verbosity: Literal["medium"] = "medium"


class _Reasoning(Strict):
    effort: str | None = None
    summary: Literal["auto"] = "auto"


class ResponseRequest(Strict):
    model: str | None = None
    frh: GuidanceParams = GuidanceParams()
    input: Annotated[
        list[Json], BeforeValidator(lambda own: [{"role": "user", "content": own}] if isinstance(own, str) else own)
    ]
    instructions: str | None = None
    max_output_tokens: Count | None = None
    temperature: float | None = None
    top_p: float | None = None
    stream: bool = False
    tools: list[Json] = []
    tool_choice: str | Json = "auto"
    parallel_tool_calls: bool = True
    text: _Text = _Text()
    reasoning: _Reasoning = _Reasoning()
    # These ask for nothing.
    include: list[Literal["reasoning.encrypted_content"]] = []
    stream_options: StreamOptions = StreamOptions()
    top_logprobs: Literal[0] = 0
    store: Literal[False] = False
    background: Literal[False] = False
    truncation: Literal["disabled"] = "disabled"
    service_tier: Literal["auto", "default"] = "auto"
    metadata: dict[str, str] = {}
    user: str | None = None
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None

    def as_chat(self) -> ChatCompletion:
        choice, form = self.tool_choice, self.text.format
        own = {
            "messages": self._messages(),
            "max_tokens": self.max_output_tokens,
            "tools": [_nested(tool, "function") for tool in self.tools],
            "tool_choice": choice if isinstance(choice, str) else _nested(choice, "function"),
            "response_format": _nested(form, "json_schema") if form.get("type") == "json_schema" else form,
            "reasoning_effort": self.reasoning.effort,
        }
        return ChatCompletion.model_validate(own | {name: getattr(self, name) for name in _SHARED})

    def _messages(self) -> Any:
        """A turn's text and calls are several items here, and one message in a chat."""
        messages: list[Json] = [{"role": "system", "content": self.instructions}] * bool(self.instructions)
        for number, item in enumerate(self.input):
            if (kind := item.get("type") or "message") == "message":
                messages.append({"role": item.get("role"), "content": _content(item.get("content"))})
            elif kind == "function_call":
                messages += [] if messages and messages[-1]["role"] == "assistant" else [{"role": "assistant"}]
                called = {key: item.get(key) for key in ("name", "arguments")}
                messages[-1].setdefault("tool_calls", []).append({"id": item.get("call_id"), "function": called})
            elif kind == "function_call_output":
                result = {"tool_call_id": item.get("call_id"), "content": _content(item.get("output"))}
                messages.append({"role": "tool", **result})
            elif kind != "reasoning":
                raise ConceptError(
                    f"input.{number}: This server stores nothing, and takes no item of type {kind!r:.60}."
                )
        return messages


def _nested(flat: Json, key: str) -> Any:
    return {"type": flat.get("type"), key: {name: own for name, own in flat.items() if name != "type"}}


def _content(parts: Any) -> Any:
    if not isinstance(parts, list):
        return parts
    return [own | {"type": "text"} if isinstance(own, dict) and own.get("type") in _TEXTS else own for own in parts]


class Items:
    """It takes the events of one reply, and gives those of the stream."""

    def __init__(self, asked: ResponseRequest, reply: ServedRequest, model: str, reveals: bool) -> None:
        self.id, self._prompt, self._reveals, self._numbers = _id("resp"), len(reply.prompt), reveals, count()
        self._output: list[Json] = []
        self._body: Json = asked.model_dump(exclude={"input", "frh", "stream", "stream_options", "include"}) | {
            **{"id": self.id, "object": "response", "created_at": int(time.time()), "model": model},
            **{"status": "in_progress", "error": None, "incomplete_details": None, "usage": None},
        }
        self._open: Json | None = None  # the item that is being written

    def whole(self) -> Json:
        return self._body | {"output": list(self._output)}

    def chunks(self, _: int, event: Event) -> Iterator[Json]:
        if not (self._output or self._open):
            yield from (self._event(kind, response=self.whole()) for kind in ("created", "in_progress"))
        kind = "reasoning" if isinstance(event, Delta) and event.is_reasoning else "message"
        if self._open and not (isinstance(event, Delta) and self._open["type"] == kind):
            yield from self._close(self._open, isinstance(event, Ending) and event.reason in _INCOMPLETE)
        if isinstance(event, Delta):
            yield from self._write(kind, event.text)
        elif isinstance(event, ToolCall):
            yield from self._call(event)
        elif isinstance(event, Ending):
            yield self._end(event)

    def failure(self, refusal: Json) -> Json:
        error = {"code": "server_error", "message": refusal["error"]["message"]}
        return self._event("failed", response=self.whole() | {"status": "failed", "error": error}) | refusal

    def _write(self, kind: str, text: str) -> Iterator[Json]:
        if self._open is None:
            own = {"role": "assistant", "id": _id("msg")} if kind == "message" else {"summary": [], "id": _id("rs")}
            item: Json = {"type": kind, "status": "in_progress", **own}
            part = {"type": "output_text", "annotations": []} if kind == "message" else {"type": "reasoning_text"}
            self._open = item | {"content": [part | {"text": ""}]}
            yield self._event("output_item.added", output_index=len(self._output), item=item | {"content": []})
            yield self._event("content_part.added", **self._place(item), part=part | {"text": ""})
        (part,) = self._open["content"]
        part["text"] += text
        yield self._event(f"{part['type']}.delta", **self._place(self._open), delta=text, logprobs=[])

    def _close(self, item: Json, is_cut: bool) -> Iterator[Json]:
        (part,), self._open = item["content"], None
        yield self._event(f"{part['type']}.done", **self._place(item), text=part["text"], logprobs=[])
        yield self._event("content_part.done", **self._place(item), part=part)
        yield self._done(item | {"status": "incomplete" if is_cut else "completed"})

    def _call(self, call: ToolCall) -> Iterator[Json]:
        item = {"type": "function_call", "id": _id("fc"), "call_id": call_id(), **call._asdict()}
        place = {"item_id": item["id"], "output_index": len(self._output)}
        begun = item | {"arguments": "", "status": "in_progress"}
        yield self._event("output_item.added", output_index=len(self._output), item=begun)
        yield self._event("function_call_arguments.delta", **place, delta=call.arguments)
        yield self._event("function_call_arguments.done", **place, **call._asdict())
        yield self._done(item | {"status": "completed"})

    def _end(self, ending: Ending) -> Json:
        cause = _INCOMPLETE.get(ending.reason)
        usage = {
            "input_tokens": self._prompt,
            "output_tokens": ending.tokens,
            "total_tokens": self._prompt + ending.tokens,
        }
        details = {
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        self._body |= {
            "status": "incomplete" if cause else "completed",
            "incomplete_details": cause and {"reason": cause},
        }
        self._body |= {"usage": usage | details, "frh": report(ending, self._reveals)}
        return self._event(self._body["status"], response=self.whole())

    def _done(self, item: Json) -> Json:
        self._output.append(item)
        return self._event("output_item.done", output_index=len(self._output) - 1, item=item)

    def _place(self, item: Json) -> Json:
        return {"item_id": item["id"], "output_index": len(self._output), "content_index": 0}

    def _event(self, kind: str, **fields: Any) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}


def _id(kind: str) -> str:
    return f"{kind}_{uuid.uuid4().hex}"
