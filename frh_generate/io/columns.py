"""A table's rows as records, and their columns by name."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..errors import ConceptError

Records = Iterator[tuple[int, Mapping[str, Any]]]  # with their line or row numbers


class MissingColumn(ConceptError):
    """The file may be sound, but isn't a table with the column that was asked for."""


def fold(name: object) -> str:
    return str(name).strip().casefold()


def column_keys(names: Iterable[str], name: str) -> list[str]:
    """The names that are `name` or, if none is, that differ from it only in letter case or in spaces round them."""
    names = list(names)
    return [name] if name in names else [key for key in names if fold(key) == fold(name)]


def column_key(record: Mapping[str, Any], name: str, place: str) -> str:
    """How a record spells a column's name."""
    keys = column_keys(record, name)
    if len(keys) != 1:
        kind = ConceptError if keys else MissingColumn
        raise kind(f"{place} has {len(keys) or 'no'} columns named {name!r}. Its columns are {listed(record)}.")
    return keys[0]


def listed(names: Iterable[object]) -> str:
    return ", ".join(repr(str(name)[:60]) for name in list(names)[:30])


def check_header(header: Sequence[str], path: str) -> None:
    seen = set()
    for name in filter(None, header):
        if name in seen:
            raise ConceptError(f"{path} has more than one column named {name!r}.")
        seen.add(name)


def as_record(header: Sequence[str], cells: Sequence[Any], blank: object) -> dict[str, Any]:
    """A short row is filled with blanks. A column with no name is named by its place, where it holds something."""
    pairs = enumerate(zip(header, [*cells, *[blank] * (len(header) - len(cells))], strict=False), 1)
    return {name or f"column {place}": cell for place, (name, cell) in pairs if name or cell != blank}


def as_text(value: object) -> str:
    """A name or a label, without stray spaces."""
    return cell_text(value).strip()


def cell_text(value: object) -> str:
    """pandas writes a blank as NaN."""
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)


def ends_in_reply(cell: object) -> bool:
    """Whether it is a chat whose last message is the assistant's."""
    last = cell[-1] if isinstance(cell, list) and cell else None
    return isinstance(last, Mapping) and last.get("role") == "assistant"


def trimmed(prompt: str) -> str:
    """A plain prompt without spaces after its last word. A model takes a bare one for the start of a number."""
    bare = prompt.rstrip(" ")
    return bare if bare[-1:].strip() else prompt
