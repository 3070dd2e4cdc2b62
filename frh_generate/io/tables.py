"""Named columns of a CSV, JSON Lines or Parquet file or a hub data set, streamed. A text file is one column of lines.

CSV and JSON Lines go through the standard library: `datasets` infers types, and would turn `007` into 7.
"""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import ConceptError
from .text import STANDARD_INPUT, read_lines

Records = Iterator[tuple[int, Mapping[str, Any]]]  # with their line or row numbers

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(:[\w.-]*){0,2}")  # owner/name, then perhaps :configuration and :split
TEXT_SUFFIXES = (".txt", ".text", ".md")
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet")


class Row(NamedTuple):
    place: str  # for messages
    cells: list[str]


def is_plain_text(source: str) -> bool:
    return not _is_hub_name(source) and Path(source).suffix.lower() not in TABLE_SUFFIXES


def read_columns(source: str, names: Sequence[str]) -> Iterator[Row]:
    """The named columns, in any letter case, of each row, as text."""
    places = ((f"{source}, row {number}", record) for number, record in read_records(source, names))
    return (Row(place, [_cell(record, name, place) for name in names]) for place, record in places)


def column_key(record: Mapping[str, Any], name: str, place: str) -> str:
    """How a record spells a column's name."""
    keys = [name] if name in record else [key for key in record if _fold(str(key)) == _fold(name)]
    if len(keys) != 1:
        columns = ", ".join(repr(str(key)[:60]) for key in list(record)[:30])
        raise ConceptError(f"{place} has {len(keys) or 'no'} columns named {name!r}. Its columns are {columns}.")
    return keys[0]


def _cell(record: Mapping[str, Any], name: str, place: str) -> str:
    value = record[column_key(record, name, place)]
    if isinstance(value, list | dict | bytes):
        raise ConceptError(f"{place}: the column {name!r} must hold text, not a {type(value).__name__}.")
    return "" if value is None else str(value).strip()


def _fold(name: str) -> str:
    return name.strip().casefold()


def _is_hub_name(source: str) -> bool:
    is_file = os.path.exists(source) or source.lower().endswith(TEXT_SUFFIXES + TABLE_SUFFIXES)
    return not is_file and _HUB_NAME.fullmatch(source) is not None


def read_records(source: str, names: Sequence[str]) -> Records:
    """Whole rows, without a file's blank ones. `names` are the columns that will be looked for."""
    if _is_hub_name(source):
        return _hub(source)
    if source != STANDARD_INPUT and not os.path.exists(source):
        raise ConceptError(f"There is no file at {source}. A hub data set is named owner/name[:configuration[:split]].")
    if is_plain_text(source):
        if len(names) > 1:
            raise ConceptError(f"{source} is plain text, so it has no column {names[1]!r}. Use CSV or JSON Lines.")
        lines = enumerate(map(str.strip, read_lines(source)), 1)
        return ((number, {names[0]: line}) for number, line in lines if line)
    suffix = Path(source).suffix.lower()
    if suffix in (".csv", ".tsv"):
        return _csv(source, names[0])
    return _parquet(source) if suffix == ".parquet" else _json_lines(source)


def _csv(path: str, wanted: str) -> Records:
    lines, above = read_lines(path), []
    for line in lines:
        above.append(line)
        if line.strip(' \t\n,;|"'):
            break
    else:
        return

    def fit(separator: str) -> tuple[bool, int]:
        header = next(csv.reader(above[-1:], delimiter=separator, skipinitialspace=True))
        return _fold(wanted) in map(_fold, header), len(header)

    number = 0
    try:
        separator = max("\t,;|" if path.lower().endswith(".tsv") else ",;\t|", key=fit)
        rows = csv.reader(chain(above, lines), delimiter=separator, skipinitialspace=separator != "\t", strict=True)
        header = [name.strip() for name in next((row for row in rows if any(map(str.strip, row))), [])]
        if repeated := [name for name in header if name and header.count(name) > 1]:
            raise ConceptError(f"{path} has more than one column named {repeated[0]!r}.")
        for number, row in enumerate(rows, len(above) + 1):
            if any(map(str.strip, row[len(header) :])):
                raise ConceptError(
                    f"{path}, row {number} has {len(row)} cells, but the header has {len(header)}: {header}. "
                    f"The header must come first, and a cell that holds {separator!r} needs quotes."
                )
            cells = enumerate(zip(header, row + [""] * len(header), strict=False), 1)
            if any(map(str.strip, row)):
                yield number, {name or f"column {place}": cell for place, (name, cell) in cells if name or cell}
    except csv.Error as error:
        raise ConceptError(f"Can't read {path} after row {number or len(above)}: {error}. Check its quotes.") from error


def _json_lines(path: str) -> Records:
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except (ValueError, RecursionError) as error:
                raise ConceptError(f"{path}, line {number} isn't one whole JSON object: {error}") from error
            if not isinstance(record, dict):
                raise ConceptError(f"{path}, line {number} is a {type(record).__name__}, not a JSON object.")
            yield number, record


def _parquet(path: str) -> Records:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            yield from enumerate((row for batch in file.iter_batches(1024) for row in batch.to_pylist()), 1)
    except (OSError, ArrowException) as error:
        raise ConceptError(f"Can't read {path} as Parquet: {error}") from error


def _hub(source: str) -> Records:
    import datasets

    name, configuration, split = (*source.split(":"), "", "")[:3]
    try:
        splits: Mapping[str, Iterable[Any]] = datasets.load_dataset(name, configuration or None, streaming=True)
        split = split or ("train" if "train" in splits else next(iter(splits)))
        if split not in splits:
            raise ValueError(f"its splits are {', '.join(splits)}")
        yield from enumerate(splits[split], 1)
    except Exception as error:  # the hub's client has no common base for its errors
        reason = str(error).strip().partition("\n")[0]
        raise ConceptError(f"There is no file at {source}, and it can't be read as a hub data set: {reason}") from error
