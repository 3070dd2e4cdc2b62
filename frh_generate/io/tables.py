"""Named columns of any input: a file, a saved data set or a hub data set. A plain text is one column of lines."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ..errors import ConceptError
from . import paths
from .columns import MissingColumn, Records, cell_text, column_key, column_keys, listed
from .formats import delimited, hub, json_rows
from .text import peek, read_lines, title

_NAME = re.compile(r"[^\W\d][\w.-]{0,29}( [\w.-]{1,30})?")  # of a column, as far as one can tell
_TITLE_LINES = 10  # in which a header is looked for below a title


class Row(NamedTuple):
    place: str  # for messages
    cells: list[str]


class _Plain(NamedTuple):
    lines: Iterator[str]


def read_columns(source: str, names: Sequence[str], must_be_table: bool = False) -> Iterator[Row]:
    """The named columns, in any letter case, of each row, as text. A cell of spaces alone is empty."""
    return _columns(read_records(source, names, must_be_table), source, names)


def read_labels(source: str, names: Sequence[str]) -> Iterator[Row]:
    """The same, without stray spaces."""
    return (Row(place, list(map(str.strip, cells))) for place, cells in read_columns(source, names))


def read_records(source: str, names: Sequence[str], must_be_table: bool = False) -> Records:
    """Whole rows, without a file's blank ones. `names` are the columns that will be looked for."""
    table = _open(source, names, is_prose=False)
    if not isinstance(table, _Plain):
        return table
    if len(names) > 1 or must_be_table:
        raise ConceptError(f"{title(source)} is plain text, so it has no column {names[-1]!r}. Use CSV or JSON Lines.")
    return ((number, {names[0]: line}) for number, line in enumerate(map(str.strip, table.lines), 1) if line)


def read_documents(source: str, column: str) -> Iterator[Iterable[str]]:
    """The lines of each row's text. A plain text is one document."""
    table = _open(source, [column], is_prose=True)
    if isinstance(table, _Plain):
        return iter([table.lines])
    return (row.cells[0].splitlines() for row in _columns(table, source, [column]))


def is_table(source: str) -> bool:
    """Whether its name says so."""
    return paths.suffix(source) in paths.TABLE_SUFFIXES or paths.is_saved_data_set(source)


def _columns(records: Records, source: str, names: Sequence[str]) -> Iterator[Row]:
    places = ((f"{title(source)}, row {number}", record) for number, record in records)
    return (Row(place, [_cell(record, name, place) for name in names]) for place, record in places)


def _cell(record: Mapping[str, Any], name: str, place: str) -> str:
    value = record[column_key(record, name, place)]
    if isinstance(value, list | dict | bytes):
        raise MissingColumn(f"{place}: the column {name!r} must hold text, not a {type(value).__name__}.")
    return text if (text := cell_text(value)).strip() else ""


def _open(source: str, names: Sequence[str], is_prose: bool) -> Records | _Plain:
    if paths.is_hub_name(source):
        return hub.records(source)
    if source != paths.STANDARD_INPUT and not os.path.exists(source):
        raise paths.missing(source, "A hub data set is named owner/name[:configuration[:split]].")
    kind = paths.suffix(source)
    if os.path.isdir(source) or kind in paths.BINARY_SUFFIXES:
        return _binary(source, kind, names)
    if kind in paths.DELIMITED_SUFFIXES:
        separators = delimited.TABS_FIRST if kind in paths.TAB_SUFFIXES else delimited.SEPARATORS
        return delimited.records(read_lines(source), source, names[0], separators)
    if kind in paths.JSON_SUFFIXES:
        return json_rows.records(read_lines(source, json_rows.MAX_DOCUMENT), source, names[0], kind != ".json")
    return _by_first_lines(read_lines(source), title(source), names[0], is_prose)


def _binary(source: str, kind: str, names: Sequence[str]) -> Records:
    from .formats import arrow, excel  # their libraries are slow to import

    if os.path.isdir(source):
        if not paths.is_saved_data_set(source):
            raise ConceptError(f"{source} is a folder, and not one that `save_to_disk` wrote. Name a file in it.")
        return arrow.saved_records(source)
    if source.lower().endswith(".gz"):
        raise ConceptError(f"Can't read {source}: a {kind} file can't be read through gzip. Unpack it first.")
    if kind in paths.EXCEL_SUFFIXES:
        return excel.records(source, names)
    return arrow.parquet_records(source) if kind == ".parquet" else arrow.arrow_records(source)


def _by_first_lines(lines: Iterator[str], name: str, wanted: str, is_prose: bool) -> Records | _Plain:
    """Spreadsheets save tables as .txt, and a pipe has no name. Either is a table if it starts by naming the column."""
    found, lines = peek(lines, _TITLE_LINES)
    first, second = (*found, "", "")[:2]
    if (is_lines := bool(column_keys(json_rows.as_object(first) or (), wanted))) or re.match(
        r"\[\s*\{", first + second
    ):
        return json_rows.records(lines, name, wanted, is_lines)
    if delimited.DECLARED.match(first):
        return delimited.records(lines, name, wanted, delimited.SEPARATORS)
    for separator in delimited.TABS_FIRST:
        header = delimited.split(first, separator)
        is_sentence = separator != "\t" and f"{separator} " in first and not _is_header(first, second, separator)
        if column_keys(header, wanted) and not is_sentence and (len(header) > 1 or not is_prose):
            return delimited.records(lines, name, wanted, separator)
    if any("\t" in line.strip() and column_keys(delimited.split(line, "\t"), wanted) for line in found[1:]):
        raise ConceptError(f"{name} has other lines above its header. The header must come first.")
    for separator in delimited.TABS_FIRST:
        if f"{separator} " not in first and _is_header(first, second, separator):
            header = delimited.split(first, separator)
            raise MissingColumn(f"{name} is a table with no column {wanted!r}. It has {listed(header)}.")
    return _Plain(lines)


def _is_header(first: str, second: str, separator: str) -> bool:
    """Whether the first line is a row of short names, with as many cells as the second."""
    names, cells = (delimited.split(line, separator) for line in (first, second))
    return 1 < len(names) == len(cells) and all(_NAME.fullmatch(name.strip()) for name in names)
