"""One reply that is asked for, and what comes back of it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..errors import ConceptError
from ..jobs.sampling import Sampling
from ..steering.checking import Found
from ..steering.grammar import Schema
from ..steering.guide import Guide
from ..steering.outcome import Status
from ..steering.trace import TakenBack
from .sampling import Penalties

GREEDY = Sampling(None, None, None, None)


class Tool(NamedTuple):
    parameters: dict[str, Any]  # their schema
    is_strict: bool
    guide: Guide  # the rules that cover its strings


class Form(NamedTuple):
    """How a reply's tokens are to be shown."""

    stops: tuple[str, ...] = ()
    is_raw: bool = False  # reasoning and calls stay in the text
    shows_reasoning: bool = True
    tools: Mapping[str, Tool] = {}  # those that may be called, by name
    stops_at_call: bool = False
    unreasoned: Sequence[int] = ()  # the prompt with reasoning turned off, after which a call is mended


class Delta(NamedTuple):
    text: str
    is_reasoning: bool = False


class ToolCall(NamedTuple):
    name: str
    arguments: str  # as JSON


class Ending(NamedTuple):
    reason: str  # "stop", "length", "content_filter" or "tool_calls"
    text: str  # the whole answer
    tokens: int
    taken_back: list[tuple[int, TakenBack]]  # each with its place in the answer, in characters
    missing: list[str]
    outcome: Status
    has_discouraged: bool  # it has what a term of a weight under 1 avoids
    reported: tuple[Found, ...] = ()


Event = Delta | ToolCall | Ending | Exception  # one of the last two comes last


class TooLong(ConceptError):
    """The prompt fills the model's context."""


class Cancelled(Exception):
    """Nobody waits for the reply any more."""


@dataclass(eq=False)
class ServedRequest:
    prompt: list[int]
    guide: Guide
    limit: int
    sampling: Sampling
    seed: tuple[int, int]
    penalties: Penalties = Penalties()
    form: Form = Form()
    schema: Schema | None = None
    begun: Sequence[int] = ()  # the reply's first tokens
    listen: Callable[[Event], None] = lambda _: None
    cancelled: threading.Event = field(default_factory=threading.Event)
