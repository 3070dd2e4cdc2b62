"""The requests that the server takes. Any other parameter, or value, is one that it couldn't honour."""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from ..io.word_text import split_words
from ..steering.options import MAX_STRENGTH
from .options import MAX_CHECKS, MAX_CHOICES, MAX_ENTRIES, MAX_PATTERN, MAX_STOP, MAX_STOPS

_listed = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Entries = Annotated[list[str], Field(max_length=MAX_ENTRIES), _listed]
Words = Annotated[list[str], BeforeValidator(lambda value: split_words(value) if isinstance(value, str) else value)]
Pattern = Annotated[str, Field(max_length=MAX_PATTERN)]
Stop = Annotated[str, Field(min_length=1, max_length=MAX_STOP)]
Penalty = Annotated[float, Field(ge=-2, le=2)]
Count = Annotated[int, Field(ge=1)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, value: Any) -> Any:
        """A null asks for nothing."""
        return {key: own for key, own in value.items() if own is not None} if isinstance(value, dict) else value


class GuidanceParams(_Strict):
    """A request's own guidance."""

    policy: dict[str, Any] = {}  # as a file has it
    only: Entries = []
    concept: Entries = []
    avoid: Entries = []
    description: Entries = []
    avoid_description: Entries = []
    tone: Entries = []
    saved: Entries = []
    avoid_patterns: Annotated[list[Pattern], Field(max_length=MAX_ENTRIES), _listed] = []
    words: Words = []
    avoid_words: Words = []
    allow: Words = []
    require: Words = []
    strength: Annotated[float, Field(ge=0, le=MAX_STRENGTH)] = 1.0
    fallback: str | None = None


class _StreamOptions(_Strict):
    include_usage: bool = False


class Generation(_Strict):
    model: str | None = None
    frh: GuidanceParams = GuidanceParams()
    max_tokens: Count | None = None
    n: Annotated[int, Field(ge=1, le=MAX_CHOICES)] = 1
    stop: Annotated[list[Stop], Field(max_length=MAX_STOPS), _listed] = []
    seed: int | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(ge=0, le=1)] | None = None
    top_k: Annotated[int, Field(ge=-1, lt=2**31), AfterValidator(lambda k: max(k, 0))] | None = None  # -1 is vLLM's 0
    min_p: Annotated[float, Field(ge=0, le=1)] | None = None
    presence_penalty: Penalty = 0.0
    frequency_penalty: Penalty = 0.0
    repetition_penalty: Annotated[float, Field(ge=0.1, le=10)] | None = None
    logit_bias: Annotated[dict[int, Annotated[float, Field(ge=-100, le=100)]], Field(max_length=300)] = {}
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()
    # These ask for nothing.
    user: str | None = None
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None


class Completion(Generation):
    prompt: Annotated[list[str], Field(min_length=1, max_length=MAX_CHOICES), _listed]
    echo: Literal[False] = False
    best_of: Literal[1] = 1


class _Part(_Strict):
    type: Literal["text"]
    text: str


class _Called(_Strict):
    name: str
    arguments: str


class _ToolCall(_Strict):
    id: str
    type: Literal["function"] = "function"
    function: _Called
    index: int | None = None  # a stream's has one


def _parts(value: Any) -> Any:
    return [{"type": "text", "text": value}] if isinstance(value, str) else value


class Message(_Strict):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[list[_Part], BeforeValidator(_parts)] = []
    name: str | None = None
    tool_calls: list[_ToolCall] = []
    tool_call_id: str | None = None
    reasoning_content: str | None = None
    annotations: Annotated[list[Any], Field(max_length=0)] = []

    def for_template(self) -> dict[str, Any]:
        """Templates take a call's arguments as an object."""
        message = self.model_dump(exclude_none=True, exclude={"annotations", *(["tool_calls"] * (not self.tool_calls))})
        for call in message.get("tool_calls", ()):
            with suppress(ValueError, RecursionError):
                call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        role = "system" if self.role == "developer" else self.role
        return message | {"role": role, "content": "\n".join(part.text for part in self.content)}


class _Function(_Strict):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: Annotated[Literal[False], Field(exclude=True)] = False


class _Tool(_Strict):
    type: Literal["function"]
    function: _Function


class _ResponseFormat(_Strict):
    type: Literal["text"] = "text"


class _TemplateOptions(_Strict):
    enable_thinking: bool | None = None


class ChatCompletion(Generation):
    messages: Annotated[list[Message], Field(min_length=1)]
    max_completion_tokens: Count | None = None
    tools: Annotated[list[_Tool], Field(max_length=128)] = []
    tool_choice: Literal["auto", "none"] = "auto"
    parallel_tool_calls: bool = True
    reasoning_effort: Literal["none", "low", "medium", "high"] | None = None
    chat_template_kwargs: _TemplateOptions = _TemplateOptions()
    response_format: _ResponseFormat = _ResponseFormat()
    logprobs: Literal[False] = False
    top_logprobs: Literal[0] = 0
    store: Literal[False] = False
    metadata: dict[str, str] = {}  # of a stored reply
    modalities: list[Literal["text"]] = []
    service_tier: Literal["auto", "default"] = "auto"


class Check(_Strict):
    model: str | None = None
    input: Annotated[list[str], Field(max_length=MAX_CHECKS), _listed] = []
    messages: list[Message] = []
    frh: GuidanceParams = GuidanceParams()


class Trial(_Strict):
    """What the playground sends."""

    question: str
    frh: GuidanceParams
