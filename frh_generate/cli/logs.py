"""Rows of texts or of logged conversations, each with its own columns."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from ..errors import ConceptError
from ..io.columns import MissingColumn, cell_text, column_key, column_keys, fold
from ..io.tables import read_records
from ..io.text import title
from .texts import limited

MESSAGES = "messages"  # the column of OpenAI's format
_ROLES = "system", "developer", "user", "assistant", "tool", "function"
Messages = list[Mapping[str, Any]]


class Logged(NamedTuple):
    place: str
    given: str | Messages
    others: dict[str, Any]  # the row's other columns

    def beside(self, ours: Iterable[str]) -> dict[str, Any]:
        """Its other columns. One with a name of ours gets `input_` in front."""
        taken, columns = set(ours), {}
        for name, value in self.others.items():
            while name in taken:
                name = f"input_{name}"
                name = f"input_{name}" if name in self.others else name
            columns[name] = value
            taken.add(name)
        return columns


def usual_column(source: str, usual: str) -> str:
    """`messages`, in a file that has that column and not the usual one."""
    for name in (usual, MESSAGES):
        with suppress(MissingColumn):
            if any(column_keys(record, name) for _, record in islice(read_records(source, [name]), 1)):
                return name
    return usual


def read_log(source: str, column: str, most: int, others: Sequence[str] = ()) -> list[Logged]:
    """Each row must have the `others` too."""
    rows = []
    for number, record in limited(read_records(source, [column, *others]), source, most):
        place = f"{title(source)}, row {number}"
        key = column_key(record, column, place)
        for name in others:
            column_key(record, name, place)
        rest = {name: value for name, value in record.items() if name != key}
        rows.append(Logged(place, _given(record[key], fold(key) == MESSAGES, f"{place}: the column {column!r}"), rest))
    return rows


def _given(cell: object, is_chat: bool, place: str) -> str | Messages:
    """A table has a conversation as JSON in its cell."""
    if is_chat and isinstance(cell, str) and cell.lstrip().startswith("[") and '"role"' in cell:
        try:
            cell = json.loads(cell)
        except (ValueError, RecursionError) as error:
            raise ConceptError(f"{place} isn't valid JSON: {error}") from None
    if isinstance(cell, list) and cell and all(isinstance(own, Mapping) and "role" in own for own in cell):
        for role in (message["role"] for message in cell if fold(message["role"]) not in _ROLES):
            raise ConceptError(f"{place} has the role {role!r:.30}. The roles are {', '.join(_ROLES)}.")
        if not any(fold(message["role"]) in ("user", "assistant") for message in cell):
            raise ConceptError(f"{place} has no message whose role is user or assistant.")
        return [{**message, "role": fold(message["role"])} for message in cell]
    if isinstance(cell, list | dict | bytes):
        raise ConceptError(
            f"{place} must hold text, or messages with a role and a content, not a {type(cell).__name__}."
        )
    return text if (text := cell_text(cell)).strip() else ""
