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


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, value: Any) -> Any:
        """A null asks for nothing."""
        return {key: own for key, own in value.items() if own is not None} if isinstance(value, dict) else value


class GuidanceParams(Strict):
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


class StreamOptions(Strict):
    include_usage: bool = False
    include_obfuscation: Literal[False] = False


class Generation(Strict):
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
    stream_options: StreamOptions = StreamOptions()
    # These ask for nothing.
    user: str | None = None
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None


class Completion(Generation):
    prompt: Annotated[list[str], Field(min_length=1, max_length=MAX_CHOICES), _listed]
    echo: Literal[False] = False
    best_of: Literal[1] = 1


class _Echoed(Strict):
    """Clients send a conversation back with notes of their own, such as `id` and `cache_control`."""

    model_config = ConfigDict(extra="ignore")


class _Part(_Echoed):
    type: Literal["text"]
    text: str


class _Called(_Echoed):
    name: str
    arguments: str


class _ToolCall(_Echoed):
    id: str
    type: Literal["function"] = "function"
    function: _Called


def _parts(value: Any) -> Any:
    return [{"type": "text", "text": value}] if isinstance(value, str) else value


class Message(_Echoed):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[list[_Part], BeforeValidator(_parts)] = []
    name: str | None = None
    tool_calls: list[_ToolCall] = []
    tool_call_id: str | None = None
    reasoning_content: str | None = None
    function_call: None = None
    audio: None = None

    def for_template(self) -> dict[str, Any]:
        """Templates take a call's arguments as an object."""
        message = self.model_dump(exclude_none=True, exclude=set() if self.tool_calls else {"tool_calls"})
        for call in message.get("tool_calls", ()):
            with suppress(ValueError, RecursionError):
                call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        role = "system" if self.role == "developer" else self.role
        return message | {"role": role, "content": "\n".join(part.text for part in self.content)}


class _Function(Strict):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: Annotated[bool, Field(exclude=True)] = False


class _Tool(_Echoed):
    type: Literal["function"]
    function: _Function


class _JsonSchema(Strict):
    name: str = ""
    description: str = ""
    body: Annotated[dict[str, Any], Field(alias="schema")] = {"type": "object"}
    strict: bool = False  # it is kept either way


class _ResponseFormat(Strict):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: _JsonSchema = _JsonSchema()

    @model_validator(mode="after")
    def _agrees(self) -> "_ResponseFormat":
        if (self.type == "json_schema") != ("json_schema" in self.model_fields_set):
            raise ValueError("The type json_schema needs the key json_schema, and no other type takes it")
        return self


class _TemplateOptions(Strict):
    enable_thinking: bool | None = None


class ChatCompletion(Generation):
    messages: Annotated[list[Message], Field(min_length=1)]
    max_completion_tokens: Count | None = None
    tools: Annotated[list[_Tool], Field(max_length=128)] = []
    tool_choice: Literal["auto", "none", "required"] | _Tool = "auto"
    parallel_tool_calls: bool = True
    reasoning_effort: Literal["none", "low", "medium", "high"] | None = None
    chat_template_kwargs: _TemplateOptions = _TemplateOptions()
    response_format: _ResponseFormat = _ResponseFormat()
    logprobs: Literal[False] = False
    top_logprobs: Literal[0] = 0
    store: Literal[False] = False
    metadata: dict[str, str] = {}  # of a stored reply
    prediction: dict[str, Any] = {}  # it could only make the reply faster
    modalities: list[Literal["text"]] = []
    service_tier: Literal["auto", "default"] = "auto"


class Check(Strict):
    model: str | None = None
    input: Annotated[list[str], Field(max_length=MAX_CHECKS), _listed] = []
    messages: list[Message] = []
    frh: GuidanceParams = GuidanceParams()
