"""A model's tool calls, out of the format that its family writes them in."""

import ast
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import regex

from ..checks.base import CONTROL
from ..checks.layout import JSON_OBJECT
from ..head.chat import CALLS, REASONING
from .arguments import CONSTANTS, Bare, Shape
from .requests import ToolCall

Read = Iterator[tuple[str, Any]]  # each call's name and arguments

_TAGS = regex.compile(r"\L<tags>", tags=[tag for pair in REASONING.items() for tag in pair])
_OUTER = regex.compile(
    r"^[\s;,]*\L<openers>?\s*|\s*\L<closers>?\s*$", openers=CALLS, closers=set(CALLS.values()) - {""}
)
_ANALYSIS = regex.compile(r"(?s)analysis\0([^\0]*)")  # gpt-oss, with a zero for each control token
_ADDRESSED = regex.compile(r"(?s)to=functions\.([\w.-]+)[^{]*(\{.*\})")
_OBJECTS = regex.compile(rf"(?s)\[?(?:\s*(?P<call>{JSON_OBJECT})[\s;,]*)+\]?")
_NAMED = regex.compile(  # the later models of Mistral, and DeepSeek's
    r"(?s)(?:(?:\[TOOL_CALLS\]|<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?)?(?P<name>[\w.-]+)\s*"
    rf"(?:\[ARGS\]|<｜tool▁sep｜>|```json)?\s*(?P<arguments>{JSON_OBJECT})[\s`]*(?:<｜tool▁call▁end｜>\s*)?)+"
)
_TAGGED = (  # each call, and each of its arguments as bare text
    (r"<function=([\w.-]+)>(.*?)</function>", r"<parameter=([^>]+)>\n?(.*?)\n?</parameter>"),  # Qwen's later models
    (r"^([\w.-]+)\s*(<arg_key>.*|$)", r"<arg_key>(.*?)</arg_key>\s*<arg_value>(.*?)</arg_value>"),  # GLM
)
_GEMMA = regex.compile(r"(?s)call:([\w.-]+)(\{.*\})")
_GEMMA_PART = regex.compile(r"""(?s)<\|"\|>(.*?)<\|"\|>|(?<=[{,]\s*)([\w.-]+)(?=\s*:)""")  # a string, or a key
_loaded = partial(json.loads, strict=False)  # models put line breaks into strings


class UnreadableCall(RuntimeError):
    """The model's fault, and not the client's."""


def without_tags(reasoning: str) -> str:
    return _TAGS.sub("", CONTROL.sub("", reasoning))


def channels(aside: str) -> tuple[str, str]:
    """The reasoning of gpt-oss, and its call as later Mistral models would write it."""
    text = CONTROL.sub("\0", aside)
    call = _ADDRESSED.search(text)
    return "".join(_ANALYSIS.findall(text)), call[1] + call[2] if call else ""


def tool_calls(aside: str, tools: Mapping[str, Any], tokenizer: Any = None) -> list[ToolCall]:
    """`tools` has the schema of each offered one's parameters, by its name. The tokenizer's own parser comes first."""
    for read in (_by_template(aside, tools, tokenizer), _by_shape(_OUTER.sub("", aside))):
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError, SyntaxError):
            calls = [_call(name, arguments, tools.get(name) or {}) for name, arguments in read]
            if not all(call.name in tools for call in calls):
                raise UnreadableCall("The model called a tool that the request doesn't offer.")
            if calls:
                return calls
    raise UnreadableCall("The model wrote a tool call that can't be read.")


def _by_template(aside: str, tools: Mapping[str, Any], tokenizer: Any) -> Read:
    if getattr(tokenizer, "response_template", None):
        offered = [{"type": "function", "function": {"name": name, "parameters": own}} for name, own in tools.items()]
        for call in tokenizer.parse_response(aside, prefix="", tools=offered)["tool_calls"]:
            yield call["function"]["name"], call["function"]["arguments"]


def _by_shape(text: str) -> Read:
    if objects := _OBJECTS.fullmatch(text):
        for own in map(_loaded, objects.captures("call")):
            yield own.get("name") or own["tool_name"], own.get("arguments", own.get("parameters", {}))
    elif named := _NAMED.fullmatch(text):
        yield from zip(named.captures("name"), named.captures("arguments"), strict=True)
    elif gemma := _GEMMA.fullmatch(text):
        yield gemma[1], _GEMMA_PART.sub(lambda part: json.dumps(part[2] or part[1]), gemma[2])
    elif regex.match(r"\[?\s*[\w.]+\(", text):  # Python, as Olmo 3 and LFM2 write
        for line in ast.parse(text).body:
            for call in getattr(value := vars(line)["value"], "elts", [value]):
                if call.args or not all(own.arg for own in call.keywords):
                    raise ValueError("An argument has no name.")
                yield (
                    ast.unparse(call.func),
                    {own.arg: ast.literal_eval(_Constants().visit(own.value)) for own in call.keywords},
                )
    else:
        for each_call, each_argument in _TAGGED:
            for name, body in regex.findall(each_call, text, regex.DOTALL):
                yield name, {key: Bare(own) for key, own in regex.findall(each_argument, body, regex.DOTALL)}


class _Constants(ast.NodeTransformer):
    """JSON's, in Python."""

    def visit_Name(self, node: ast.Name) -> ast.Constant:
        return ast.Constant(CONSTANTS[node.id])


def _call(name: Any, arguments: Any, schema: Any) -> ToolCall:
    named, shape = {**(_loaded(arguments) if isinstance(arguments, str) else arguments or {})}, Shape.of(schema)
    text = json.dumps(
        {key: shape.at(key).typed(own) for key, own in named.items()}, ensure_ascii=False, allow_nan=False
    )
    return ToolCall(str(name), text.encode().decode())  # which half of a surrogate pair fails
