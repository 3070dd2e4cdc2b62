"""The default rule's `State`s of a batch, as tensors, and the way there and back."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from ..balanced.dose import Dose
from ..balanced.repeats import MEMORY
from ..balanced.state import Code, State
from ..guard import TAIL, Guarded
from ..text.matcher import Spot
from .asides import CLOSERS
from .tables import GuideTables
from .text import Text, padded_bytes
from .words import LIGHT

_AS_THEY_ARE = ("alert", "in_play", "is_chat", "is_foreign", "opening", "in_steered", "is_led")


class Rows(NamedTuple):
    """The fields are those of `State` and `Guarded`. Each is [B], unless it says otherwise."""

    text: Text
    is_guided: Tensor
    debts: Tensor  # [B, P]
    totals: Tensor  # [B, P]
    mentions: Tensor  # [B, P]: of the last token, as text
    is_booked: Tensor  # those mentions aren't in the dose yet
    ticks: Tensor
    depth: Tensor
    alert: Tensor
    in_play: Tensor
    is_chat: Tensor
    is_foreign: Tensor
    opening: Tensor
    recent: Tensor  # [B, MEMORY], after -1s
    steered: Tensor  # [B, MEMORY]
    in_steered: Tensor
    is_led: Tensor
    forced: Tensor
    choice: Tensor  # -1 for none. It is set by a step, for the token that follows.
    closer: Tensor
    tail: Tensor  # [B, TAIL], after -1s

    @classmethod
    def of(cls, states: Sequence[Guarded], tables: GuideTables) -> "Rows":
        blank, matchers = State.of(tables.guides[0], []), tables.words.matchers
        inner, count = [state.inner or blank for state in states], len(matchers.rows[0])
        spots = [[s.wanted, s.banned, s.strict, *s.discouraged, *[Spot()] * count][:count] for s in inner]
        rows = [_values(outer, state, tables.terms) for outer, state in zip(states, inner, strict=True)]
        columns = {name: [row[name] for row in rows] for name in cls._fields[1:]}
        types = dict.fromkeys(("debts", "totals", "mentions", "forced"), torch.float64)
        tensors = (torch.tensor(column, dtype=types.get(name)) for name, column in columns.items())
        is_async = tables.device.type == "cuda"
        here = cls(Text.of(spots, matchers.salts * (len(states) // len(matchers.salts)), matchers.longest), *tensors)
        return tree_map(lambda tensor: tensor.to(tables.device, non_blocking=is_async), here)

    def states(self, tables: GuideTables) -> list[Guarded]:
        copies = len(self.closer) // len(tables.guides)
        spots = self.text.spots([*tables.words.matchers.rows] * copies)
        rows = map(Rows._make, zip(spots, *(column.tolist() for column in self[1:]), strict=True))
        return list(map(_state, rows, [*tables.guides] * copies))

    def where(self, keeps: Tensor, other: "Rows") -> "Rows":
        """These rows where `keeps` [B], and otherwise the `other`'s."""

        def pick(own: Tensor, others: Tensor) -> Tensor:
            return own if own is others else own.where(keeps.view(-1, *[1] * (own.ndim - 1)), others)

        return Rows(Text(*map(pick, self.text, other.text)), *map(pick, self[1:], other[1:]))


def _values(outer: Guarded, state: State, terms: int) -> dict[str, Any]:
    dose, mentions = state.booked or (state.dose, [])
    by_term = {"debts": dose.debts, "totals": dose.totals, "mentions": mentions}
    return {
        **{name: getattr(state, name) for name in (*_AS_THEY_ARE, "forced")},
        **{name: [*values, *[0.0] * (terms - len(values))] for name, values in by_term.items()},
        **state.code._asdict(),
        "is_guided": outer.inner is not None,
        "is_booked": state.booked is not None,
        "recent": [-1] * (MEMORY - len(state.recent)) + list(state.recent),
        "steered": [False] * (MEMORY - len(state.steered)) + list(state.steered),
        "choice": -1,
        "closer": CLOSERS.index(outer.closer),
        "tail": padded_bytes(outer.tail, TAIL),
    }


def _state(row: Any, guide: Any) -> Guarded:
    """`row` holds one sequence's lists and numbers, with its spots as its text."""
    terms, first = len(guide.weights), row.recent.count(-1)
    dose, mentions = Dose(tuple(row.debts[:terms]), tuple(row.totals[:terms])), row.mentions[:terms]
    wanted, banned, strict = [*row.text, Spot(), Spot()][:LIGHT]
    state = State(
        guide=guide,
        dose=dose.after(mentions, guide.toward) if row.is_booked else dose,
        wanted=wanted,
        banned=banned,
        strict=strict,
        discouraged=tuple(row.text[LIGHT : LIGHT + len(guide.discouraged)]),
        code=Code(row.ticks, row.depth),
        recent=tuple(row.recent[first:]),
        steered=tuple(row.steered[first:]),
        booked=(dose, mentions) if row.is_booked else None,
        **{name: getattr(row, name) for name in (*_AS_THEY_ARE, "forced")},
    )
    return Guarded(state if row.is_guided else None, CLOSERS[row.closer], bytes(byte for byte in row.tail if byte >= 0))
