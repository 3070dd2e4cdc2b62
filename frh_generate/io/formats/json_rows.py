"""JSON Lines, which is streamed, and a JSON document of rows or of columns, which is read whole."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...errors import ConceptError
from ..columns import MissingColumn, Records, column_keys
from ..text import MAX_CHARACTERS, joined, peek, too_long

MAX_DOCUMENT = 100_000_000  # characters
_SPACE = re.compile(r"\s*")


def records(lines: Iterator[str], name: str, wanted: str, by_lines: bool) -> Records:
    """`by_lines` says that the file's name promises JSON Lines."""
    first, lines = peek(lines, 1)
    if first and by_lines and not (first[0].lstrip().startswith("[") or first[0].strip() == "{"):
        yield from _lines(lines, name)
        return
    values = list(_values(joined(lines, f"{name}, which isn't read as .jsonl,", MAX_DOCUMENT), name))
    for number, row in enumerate(_rows(values[0], name, wanted) if len(values) == 1 else values, 1):
        if len(values) > 1 and not isinstance(row, dict):
            raise ConceptError(f"{name}, value {number} is a {type(row).__name__}, not a JSON object.")
        yield number, row if isinstance(row, dict) else {wanted: row}


def as_object(line: str) -> dict[str, Any] | None:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _lines(lines: Iterable[str], name: str) -> Records:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_CHARACTERS:
            raise too_long(name, number, MAX_CHARACTERS)
        if line.strip():
            try:
                record = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise ConceptError(f"{name}, line {number} isn't one whole JSON object: {error}") from error
            if not isinstance(record, dict):
                raise ConceptError(f"{name}, line {number} is a {type(record).__name__}, not a JSON object.")
            yield number, record


def _values(text: str, name: str) -> Iterator[Any]:
    """Usually one. `jq` writes several indented objects, one after the other."""
    decoder, place = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, place)) and space.end() < len(text):
        try:
            value, place = decoder.raw_decode(text, space.end())
        except (ValueError, RecursionError) as error:
            raise ConceptError(f"{name} isn't valid JSON: {error}") from error
        yield value


def _rows(document: Any, name: str, wanted: str) -> list[Any]:
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise MissingColumn(f"{name} holds one {type(document).__name__}, and not a list of rows or a set of columns.")
    if keys := column_keys(document, wanted):
        return _transposed(document, name) if _is_column(document[keys[0]]) else [document]
    lists = [key for key, value in document.items() if isinstance(value, list) and value]
    tables = [key for key in lists if isinstance(row := document[key][0], dict) and column_keys(row, wanted)]
    is_result = str(document.get("format")).startswith("frh-")  # an audit beside a corpus is no part of it
    if len(tables) == 1 and not is_result:  # as in {"data": [...]}
        return document[tables[0]]
    is_columns = len(lists) == len(document) and len({len(document[key]) for key in lists}) == 1
    return _transposed(document, name) if is_columns else [document]


def _is_column(value: object) -> bool:
    """A list of chat messages is one cell. pandas writes a column as an object, with a key for each row."""
    return isinstance(value, dict) or (isinstance(value, list) and not any(isinstance(item, dict) for item in value))


def _transposed(columns: Mapping[str, Any], name: str) -> list[Any]:
    """A plain value beside the columns goes into every row."""
    from pandas import DataFrame

    try:
        return DataFrame(columns, dtype=object).to_dict("records")
    except ValueError as error:
        raise ConceptError(f"{name} has columns that don't have the same rows: {error}.") from error
