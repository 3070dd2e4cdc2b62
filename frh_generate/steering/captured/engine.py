"""An engine whose steps run the default rule on the device, and hand over to the host where they can't finish."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor

from ..base import Decision, Lookahead
from ..engine import Engine
from .rows import Rows
from .step import Decided, Given, Pass, decide
from .tables import GuideTables
from .vocabulary import TokenTables

T = TypeVar("T")


class Capturing(Lookahead, Protocol):
    """A lookahead that can capture a function together with its own pass."""

    def can_capture(self, generated: Tensor) -> bool: ...
    def is_cheap(self, tokens: int) -> bool:
        """Whether a pass over so many candidates takes about as long as one over a single token."""

    def last_state(self) -> Tensor:
        """[B, d]: after the text. It is zero before the first generated token."""

    def kept(self, key: Hashable, build: Callable[[], T]) -> T:
        """What `build` gave for this key, perhaps in an earlier call."""

    def captured(self, step: Callable[[Pass | None, Given], Decided], given: Given, k: int, key: Hashable) -> Decided:
        """`step`, with a pass over `k` candidates unless that is 0. Steps with the same `key` are the same."""


class CapturedEngine(Engine):
    """It never waits for the device under greedy decoding toward concepts. Otherwise it reads what each step needs."""

    lookahead: Capturing
    _tables: GuideTables | None = None
    _rows: Rows | None = None  # as the last step left them, if that ran on the device
    _needs_hint = False

    @property
    def runs_ahead(self) -> bool:
        return self._rows is not None

    def step(self, scores: Tensor, generated: Tensor, padding: Tensor | None = None) -> Decision:
        is_together = scores.device == self.lookahead.device == self._head.whitening.root.device
        if is_together and self.lookahead.can_capture(generated):
            tables, given = self._given(scores, generated, padding)
            if decision := self._on_device(tables, given, generated):
                return decision
        if self._rows and self._tables and generated.shape[1]:
            self._decided = {generated.shape[1] - 1: self._rows.states(self._tables)}
        self._rows = None
        return super().step(scores, generated, padding)

    def _given(self, scores: Tensor, generated: Tensor, padding: Tensor | None) -> tuple[GuideTables, Given]:
        length = generated.shape[1]
        if self._rows is None or self._tables is None:
            states = self._decided[length - 1] if length else self._states(self._steering_for(scores), generated)
            inner = [state.inner for state in states]
            self._tables = self._tables or self._compiled([state and state.guide for state in inner], scores)
            self._rows = Rows.of(states, self._tables)
            self._needs_hint = any(state and (state.alert or any(state.guide.toward)) for state in inner)
        none = torch.full((len(scores),), -1, device=scores.device)
        return self._tables, Given(
            rows=self._rows,
            tokens=generated[:, -1] if length else none,
            scores=scores.float(),
            states=self.lookahead.last_state().float(),
            padding=none if padding is None else padding,
            is_last=torch.full((), length + 1 == self._limit, device=scores.device),
            has_hint=none >= 0,
            branches=None,
        )

    def _on_device(self, tables: GuideTables, given: Given, generated: Tensor) -> Decision | None:
        """Run the step with what it is likely to need, and again if it needed more. None if it needs the host."""
        avoids, k = tables.words.avoids, tables.k
        # A pass over the candidates is wasted if a sampled token is none of them, and is dear in a large batch.
        looks = k > 1 and tables.takes_best and (not avoids or self.lookahead.is_cheap(k * len(generated)))
        is_certain = not avoids and (looks or k == 1)
        reads_hint = is_certain or self._needs_hint
        while True:
            given = self._with_hint(given, generated, reads_hint)
            decided = self.lookahead.captured(partial(decide, tables), given, k * looks, tables)
            if is_certain:
                break
            self._needs_hint, needs_look, needs_host = decided.needs.tolist()
            if self._needs_hint and not reads_hint:
                reads_hint = True
            elif needs_host:
                return None
            elif needs_look and not looks:
                looks = True
            else:
                break
        self._rows, frame_scores = decided.rows, torch.zeros_like(decided.candidates, dtype=torch.float32)
        return Decision(decided.scores, decided.candidates, frame_scores, [], is_read=looks and tables.takes_best)

    def _with_hint(self, given: Given, generated: Tensor, reads: bool) -> Given:
        if self._branch is None or given.branches:
            return given
        hinted = self._branch.read(generated, [True] * len(generated)) if reads else None
        has_hint = torch.tensor(self._branch.rows).to(generated.device, non_blocking=generated.is_cuda)
        return given._replace(has_hint=has_hint, branches=hinted and (hinted.plain, hinted.hinted))

    def _compiled(self, guides: list[Any], scores: Tensor) -> GuideTables:
        """A row without guidance reads another's tables, to no effect."""
        setting, tokens = self._setting(scores), self._head.vocabulary.tokens
        distinct = tuple(dict.fromkeys(filter(None, guides)))
        own = distinct if len(distinct) == 1 else tuple(guide or distinct[0] for guide in guides)
        where = setting.device, tokens, setting.width
        vocabulary = self.lookahead.kept(where, partial(TokenTables, *where))
        key = where, own, setting.k, setting.ends, setting.takes_best
        return self.lookahead.kept(key, partial(GuideTables, vocabulary, own, setting))
