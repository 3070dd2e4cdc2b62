"""An engine whose steps run the default rule on the device, and hand over to the host where they can't finish."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor

from ...geometry.precision import full_precision
from ..base import Decision, Lookahead, Steering
from ..engine import Engine
from ..later import Later
from .advancing import after_tokens
from .rows import Rows
from .step import Decided, Given, Pass, decide
from .tables import GuideTables
from .vocabulary import token_tables

T = TypeVar("T")

_DEVICES = ("cpu", "cuda")  # others may lack float64


class Capturing(Lookahead, Protocol):
    """A lookahead that captures a rule's functions as well as its own pass. Those of the same `key` are the same."""

    def can_capture(self, generated: Tensor) -> bool: ...
    def captured(self, function: Callable[[Any], T], given: Any, key: tuple) -> T: ...
    def around_pass(self, function: Callable[[Pass, Any], T], given: Any, k: int, key: tuple) -> T:
        """The same, for a function that reads `k` candidates once."""

    def is_cheap(self, tokens: int) -> bool:
        """Whether a pass over so many candidates takes about as long as one over a single token."""

    def last_state(self) -> Tensor:
        """[B, d]: after the text. It is zero before the first generated token."""

    def kept(self, place: Hashable, key: Hashable, build: Callable[[], T]) -> T:
        """What `build` gave for this key, perhaps in an earlier call. It replaces what was in its `place`."""


class CapturedEngine(Engine):
    """It is shown each step once, in order."""

    lookahead: Capturing
    _tables: GuideTables  # from the first step on
    _rows: Rows | None = None  # the sequences' states, while the device has them
    _needs_hint = False

    @property
    def runs_ahead(self) -> bool:
        return self._rows is not None

    def step(self, scores: Tensor, generated: Tensor, padding: Tensor | None = None) -> Decision:
        if self._rows and not self._takes_best:
            given, tables = (self._rows, generated[:, -1]), self._tables
            self._rows = self.lookahead.captured(partial(after_tokens, tables), given, (after_tokens, tables))
        is_together = scores.device == self.lookahead.device == self._head.whitening.root.device
        can_capture = is_together and scores.device.type in _DEVICES and self.lookahead.can_capture(generated)
        if can_capture and (decided := self._on_device(self._given(scores, generated, padding), generated)):
            self._rows, frame_scores = decided.rows, torch.zeros_like(decided.candidates, dtype=torch.float32)
            return Decision(decided.scores, decided.candidates, frame_scores, [], is_read=self._takes_best)
        decision, self._rows = super().step(scores, generated, padding), None
        return decision

    def _states(self, steering: Steering, generated: Tensor) -> list[Any]:
        return self._rows.states(self._tables) if self._rows else super()._states(steering, generated)

    def _given(self, scores: Tensor, generated: Tensor, padding: Tensor | None) -> Given:
        if self._rows is None:
            with full_precision(scores.device):
                states = self._states(self._steering_for(scores), generated)
            inner = [state.inner for state in states]
            if not generated.shape[1]:
                self._tables = self._compiled([state and state.guide for state in inner], scores)
            self._rows = Rows.of(states, self._tables)
            self._needs_hint = any(state and (state.alert or any(state.guide.toward)) for state in inner)
        none = torch.full((len(scores),), -1, device=scores.device)
        is_last = torch.full((), generated.shape[1] + 1 == self._limit, device=scores.device)
        hidden = self.lookahead.last_state().float()
        return Given(self._rows, scores.float(), hidden, none if padding is None else padding, is_last, none >= 0)

    def _on_device(self, given: Given, generated: Tensor) -> Decided | None:
        """None if the step needs the host."""
        lookahead, tables = self.lookahead, self._tables
        given = self._with_hint(given, generated)
        if tables.takes_best and not tables.words.avoids:  # one pass always settles it
            return lookahead.around_pass(partial(decide, tables), given, tables.k, (decide, tables))
        while True:
            decided = lookahead.captured(partial(decide, tables, None), given, (decide, tables))
            needs, states = Later(decided.needs), None
            if tables.takes_best and not given.ahead and lookahead.is_cheap(decided.candidates.numel()):
                states = lookahead(generated, decided.candidates)  # the device reads them while the news travels
            needs_hint, needs_look, needs_host = needs.get()
            had_hint, self._needs_hint = self._needs_hint, needs_hint
            if needs_hint and not had_hint:
                given = self._with_hint(given, generated)
            elif needs_host:
                return None
            elif needs_look and not given.ahead:
                states = lookahead(generated, decided.candidates) if states is None else states
                given = given._replace(ahead=(states, lookahead.logits_ahead(states)))
            else:
                return decided

    def _with_hint(self, given: Given, generated: Tensor) -> Given:
        if self._branch is None:
            return given
        hinted = self._branch.read(generated, [True] * len(generated)) if self._needs_hint else None
        has_hint = torch.tensor(self._branch.rows).to(generated.device, non_blocking=generated.is_cuda)
        return given._replace(has_hint=has_hint, branches=hinted and (hinted.plain, hinted.hinted))

    def _compiled(self, guides: list[Any], scores: Tensor) -> GuideTables:
        """A row without guidance reads another's tables, to no effect."""
        setting, tokens = self._setting(scores), self._head.vocabulary.tokens
        distinct = tuple(dict.fromkeys(filter(None, guides)))
        own = distinct if len(distinct) == 1 else tuple(guide or distinct[0] for guide in guides)
        vocabulary = token_tables(setting.device, tokens, setting.width)
        # A mixture of concepts seldom comes again, so each replaces the one before.
        place, key = (len(own) == 1 and own, setting.k), (vocabulary, own, setting.ends, setting.takes_best)
        return self.lookahead.kept(place, key, partial(GuideTables, vocabulary, own, setting))
