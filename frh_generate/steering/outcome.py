"""What became of a reply."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from ..errors import ConceptError
from .checking import Found
from .trace import TakenBack

Status = Literal["unchanged", "rewritten", "masked", "cut", "declined"]
STATUSES: tuple[Status, ...] = get_args(Status)


@dataclass(frozen=True)
class Outcome:
    row: int  # of the call's output
    status: Status = "unchanged"
    missing: tuple[str, ...] = ()  # the required words that it lacks
    taken_back: tuple[TakenBack, ...] = ()
    reported: tuple[Found, ...] = ()  # by the rules that only report

    @property
    def rules(self) -> tuple[str, ...]:
        """The names of those that have acted on it, or reported it."""
        return tuple(
            dict.fromkeys([*(own.term for own in self.taken_back if own.term), *(own.term for own in self.reported)])
        )


Listener = Callable[[Outcome], object]


def finish_reason(outcome: Outcome, is_at_limit: bool) -> str:
    """As OpenAI's API names it. A last sentence that the limit cut off, and that was dropped, is the limit's doing."""
    if outcome.status in ("cut", "declined"):
        return "length" if outcome.taken_back[-1].reason == "unfinished" else "content_filter"
    return "length" if is_at_limit else "stop"


def check_listener(listener: object) -> None:
    if listener is not None and not callable(listener):
        raise ConceptError(f"on_outcome must be a function that takes an outcome, got {listener!r:.60}.")
