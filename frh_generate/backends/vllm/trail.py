"""The rule's states along one text, so that it can go on, go back, or be taken up again."""

from collections.abc import Callable, Hashable, Iterable
from os.path import commonprefix
from typing import Any

_REWOUND = 64  # tokens that can be taken back: rejected drafts, and those in flight at a preemption


class Trail:
    """`origin` stands for the request's options and prompt. `first` is the state before any."""

    def __init__(self, origin: Hashable, first: Any) -> None:
        self.origin, self._first = origin, first
        self.written: list[int] = []
        self.noted: dict[int, Any] = {}  # by the number of tokens written, with the rule's notes for the next

    def follow(self, kept: int, tokens: list[int], advance: Callable[[Any, int], Any]) -> Any:
        """The state after the first `kept` written tokens and then `tokens`, which are the text from now on."""
        self.written[kept:] = tokens
        last = min(kept, len(self.written) - 1)
        self.noted = {count: state for count, state in self.noted.items() if last - _REWOUND <= count <= last}
        known = max(self.noted, default=0)
        state = self.noted.get(known, self._first)
        for token in self.written[known:]:
            state = advance(state, token)
        return state

    def note(self, state: Any) -> None:
        self.noted[len(self.written)] = state

    def take_up(self, written: list[int], others: Iterable["Trail"]) -> int:
        """Copy the trail that went furthest along `written`, and return how far that is.

        The rule's notes come from logits that are gone, so reading the tokens again doesn't give them back. vLLM
        doesn't say which request has returned, so it is known by its origin and its tokens.
        """
        best = 0
        for other in others:
            if other.origin == self.origin:
                shared = len(commonprefix([other.written, written]))
                if shared >= best and min(other.noted, default=len(written)) <= min(shared, len(written) - 1):
                    best, self.written, self.noted = shared, written[:shared], dict(other.noted)
        return best
