"""The tools that a chat offers, and the schema that its reply has to fit."""

import json
from typing import Any

from ..errors import ConceptError
from ..head.chat import CALLS, Chat
from ..steering.grammar import Schema, check_schema
from .policy import Policy
from .protocol import ChatCompletion
from .requests import Tool

_RESULT = "final_result"  # PydanticAI takes a structured answer through tools whose names begin so
_NO_PARAMETERS = {"type": "object", "additionalProperties": False}
_DESCRIBED = 'Reply with a call of one of these functions, as {{"name": ..., "arguments": ...}}:\n{}'
_EXPLAINED = "Reply with JSON that fits this schema:\n{}"


class Offer:
    def __init__(self, request: ChatCompletion) -> None:
        choice, form = request.tool_choice, request.response_format
        self._params, self.is_forced = request.frh, choice not in ("auto", "none")
        self.listed = [tool.model_dump(exclude_none=True) for tool in request.tools if choice != "none"]
        self._callable = [
            tool.function
            for tool in request.tools
            if choice != "none" and (isinstance(choice, str) or tool.function.name == choice.function.name)
        ]
        if self.is_forced and not self._callable:
            raise ConceptError("tool_choice asks for a call of a tool that isn't under tools.")
        answer = None if form.type == "text" or self.is_forced else form.json_schema.body
        if answer is not None:
            check_schema("response_format", answer)
            if request.stop:
                raise ConceptError("stop: A stop string would cut JSON short, so it can't go with a response_format.")
        self._parameters = {own.name: own.parameters or _NO_PARAMETERS for own in self._callable}
        for own in (own for own in self._callable if own.strict or self.is_forced or answer is not None):
            check_schema(f"The tool {own.name!r:.80}", self._parameters[own.name], own.strict)
        about = {"description": form.json_schema.description} if form.json_schema.description else {}
        written = json.dumps(about | answer, ensure_ascii=False) if answer is not None else ""
        # A grammar shows the model each key, but not what the schema says of it.
        self.answer_note = _EXPLAINED.format(written) if '"description": "' in written else ""
        self.answer_alone = None if answer is None else Schema.of(answer)
        self.schema = Schema.of(answer, self._parameters) if self.is_forced or answer is not None else None

    def tools(self, policy: Policy) -> dict[str, Tool]:
        """A call that can only be the reply's answer is covered by every rule."""
        if not self._callable:
            return {}
        own, is_sole = policy.own(self._params), self.is_forced and len(self._callable) == 1
        are_answers = {tool.name: is_sole or tool.name.startswith(_RESULT) for tool in self._callable}
        guides = {flag: policy.for_calls(own, self._params.fallback, flag) for flag in set(are_answers.values())}
        return {
            tool.name: Tool(self._parameters[tool.name], tool.strict, guides[are_answers[tool.name]])
            for tool in self._callable
        }

    @property
    def tools_note(self) -> str:
        """For a template that has no place for them."""
        return _DESCRIBED.format("\n".join(json.dumps(tool["function"], ensure_ascii=False) for tool in self.listed))


def with_note(messages: list[Any], system: str | None, note: str) -> list[Any]:
    """The chat with a note at the end of its system message, or of the one that it would get."""
    if messages[0]["role"] == "system":
        system, messages = messages[0]["content"], messages[1:]
    return [{"role": "system", "content": f"{system or ''}\n\n{note}".lstrip()}, *messages]


def with_calls(message: dict[str, Any], chat: Chat) -> dict[str, Any]:
    """An earlier call stands in its message's text, if the template would drop it, as SmolLM3's does."""
    if chat.shows_calls or "tool_calls" not in message:
        return message
    tag = next((tag for tag in chat.tags if tag in CALLS), "")
    calls = (json.dumps(call["function"], ensure_ascii=False) for call in message["tool_calls"])
    lines = [message["content"], *(line for call in calls for line in (tag, call, CALLS.get(tag)))]
    return {"role": message["role"], "content": "\n".join(filter(None, lines))}
