"""What a caller asks of the decoder."""

import math
from dataclasses import dataclass, field

from torch import Tensor

from .grammar import Grammar
from .guide import Guide
from .lanes import Lane
from .sampler import Sampler


@dataclass
class Exchange:
    """Scores [V] by position, for a caller whose own loop runs the model and its processors."""

    given: dict[int, Tensor] = field(default_factory=dict)  # the caller's, which we can't always work out
    guided: dict[int, Tensor] = field(default_factory=dict)  # what guidance made of those
    changes: dict[int, Tensor | None] = field(default_factory=dict)  # what it added to our own scores elsewhere
    wanted: int = 0  # settled tokens, at which the reply pauses


@dataclass(frozen=True, eq=False)
class Request:
    prompt: Lane
    guide: Guide
    sampler: Sampler
    row: int = 0  # among the sampler's prompts
    limit: float = math.inf  # of new tokens
    by_word: bool = False  # a subject's member is taken back alone, and its sentence isn't rewritten
    exchange: Exchange | None = None
    grammar: Grammar | None = None
    stops: tuple[str, ...] = ()  # the caller may end the reply with the token that completes one of these
