"""A model's reasoning and tool calls, out of the tags that its family writes them in."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import regex

from ..checks.base import CONTROL
from ..head.chat import CALLS, REASONING
from .requests import ToolCall

_TAGS = regex.compile(r"\L<tags>", tags=[tag for pair in (REASONING | CALLS).items() for tag in pair if tag])
_ANALYSIS = regex.compile(r"(?s)analysis\0([^\0]*)")  # gpt-oss, with a zero for each control token
_ADDRESSED = regex.compile(r"(?s)to=functions\.([\w.-]+)[^{]*(\{.*\})")
_NAMED = regex.compile(  # Mistral's later models
    r"""(?:([\w.-]+)\s*(?:\[ARGS\])?\s*(\{(?:[^{}"]++|"(?:[^"\\]|\\.)*+"|(?&inner))*+\})\s*)+"""
    r"""(?(DEFINE)(?P<inner>\{(?:[^{}"]++|"(?:[^"\\]|\\.)*+"|(?&inner))*+\}))"""
)
_FUNCTION = regex.compile(r"(?s)<function=([\w.-]+)>(.*?)</function>")  # Qwen's later models
_PARAMETER = regex.compile(r"(?s)<parameter=([^>]+)>\n?(.*?)\n?</parameter>")


class UnreadableCall(RuntimeError):
    """The model's fault, and not the client's."""


def without_tags(text: str) -> str:
    return _TAGS.sub("", CONTROL.sub("", text))


def channels(aside: str) -> tuple[str, str]:
    """The reasoning of gpt-oss, and its call as later Mistral models would write it."""
    text = CONTROL.sub("\0", aside)
    call = _ADDRESSED.search(text)
    return "".join(_ANALYSIS.findall(text)), call[1] + call[2] if call else ""


def tool_calls(aside: str, tools: Mapping[str, Any]) -> list[ToolCall]:
    """`tools` has the schema of each offered one's parameters, by its name."""
    calls = _read(without_tags(aside).strip(), tools)
    if not all(call.name in tools for call in calls):
        raise UnreadableCall("The model called a tool that the request doesn't offer.")
    return calls


def _read(text: str, tools: Mapping[str, Any]) -> list[ToolCall]:
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        if found := _FUNCTION.findall(text):
            return [_call(name, _typed(_PARAMETER.findall(body), tools.get(name) or {})) for name, body in found]
        if named := _NAMED.fullmatch(text):
            return [_call(*own) for own in zip(named.captures(1), map(json.loads, named.captures(2)), strict=True)]
        calls = value if isinstance(value := json.loads(text), list) else [value]
        return [
            _call(own.get("name") or own["tool_name"], own.get("arguments", own.get("parameters", {}))) for own in calls
        ]
    raise UnreadableCall("The model wrote a tool call that can't be read.")


def _call(name: Any, arguments: Any) -> ToolCall:
    named = {**(json.loads(arguments) if isinstance(arguments, str) else arguments)}
    return ToolCall(str(name), json.dumps(named, ensure_ascii=False))


def _typed(pairs: list[tuple[str, str]], schema: Any) -> dict[str, Any]:
    """Arguments that were written as bare text."""
    arguments = dict(pairs)
    for key, text in pairs:
        if schema.get("properties", {}).get(key, {}).get("type") != "string":
            with suppress(ValueError):
                arguments[key] = json.loads(text)
    return arguments
