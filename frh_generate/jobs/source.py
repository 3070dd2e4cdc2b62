"""The rows of a run. They are checked, counted and hashed first, and each later reading must give the same."""

import datetime
import decimal
import hashlib
import json
import os
import uuid
from array import array
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import Any

from xxhash import xxh3_64_intdigest

from ..errors import ConceptError, check_texts
from ..io.columns import column_key, column_keys, ends_in_reply, trimmed
from ..io.paths import is_hub_name, is_stream
from ..io.tables import read_records

OUTCOME = "guidance_outcome"
RESULT_COLUMNS = ("generated_text", "concept_name", "concept_score", "finish_reason", "generation_error", OUTCOME)


class Source:
    def __init__(self, prompts: Any, column: str, concept_column: str | None) -> None:
        self.column, self.concept_column = column, concept_column
        self._names = check_texts("column name", [column, *([concept_column] if concept_column else [])])
        self._path = os.fspath(prompts) if isinstance(prompts, str | os.PathLike) else None
        self._rows = _listed(prompts) if self._path is None else ()
        self._name = self._path or "The input"
        if isinstance(prompts, Iterator) or (self._path is not None and is_stream(self._path)):
            self._rows, self._path = list(self._read()), None

        digest, self._marks = hashlib.sha256(), array("Q")
        self.has_open_replies = self.has_trailing_spaces = False
        for row in self._read():
            for name in () if self._marks else self._names:
                column_key(row, name, self._name)
            for name in filter(row.__contains__, RESULT_COLUMNS):
                raise ConceptError(f"The input has a column {name!r}, which the output needs. Rename it.")
            digest.update(line := as_line(row))
            self._marks.append(xxh3_64_intdigest(line))
            cells = [row[key] for key in column_keys(row, column)]
            self.has_open_replies |= any(map(ends_in_reply, cells))
            self.has_trailing_spaces |= any(isinstance(cell, str) and trimmed(cell) != cell for cell in cells)
        if not self._marks:
            raise ConceptError(f"{self._name} has no rows.")
        self.count, self.digest = len(self._marks), digest.hexdigest()

    def __iter__(self) -> Iterator[Mapping[str, Any]]:
        """Only the very rows that were hashed."""
        for number, (row, mark) in enumerate(zip_longest(self._read(), self._marks), 1):
            if row is None or xxh3_64_intdigest(as_line(row)) != mark:
                raise ConceptError(
                    f"{self._name} changed during the run, at row {number:,}. "
                    "Put it back as it was to resume, or choose another output."
                )
            yield row

    def check_unchanged(self) -> None:
        """A file may have changed behind the last row that was read."""
        if self._path is not None and not is_hub_name(self._path):
            deque(self, maxlen=0)

    def _read(self) -> Iterator[Mapping[str, Any]]:
        if self._path is not None:
            return (record for _, record in read_records(self._path, self._names))
        return (row if isinstance(row, Mapping) else {self.column: row} for row in self._rows)


def _listed(prompts: Any) -> Iterable[Any]:
    from numpy import ndarray
    from pandas import DataFrame

    if isinstance(prompts, Mapping | bytes) or not isinstance(prompts, Iterable):
        raise ConceptError(f"Expected a path, a data set of one split, or a list, got {type(prompts).__name__}.")
    if isinstance(prompts, DataFrame):  # its blanks are NaN, and its lists may be arrays
        rows = prompts.astype(object).where(prompts.notna(), None).to_dict("records")
        return [{name: cell.tolist() if isinstance(cell, ndarray) else cell for name, cell in r.items()} for r in rows]
    return prompts


def as_line(row: Mapping[str, Any]) -> bytes:
    """One line of JSON. Half a surrogate pair, which JSON can hold and UTF-8 can't, stays an escape."""
    try:
        return json.dumps(dict(row), ensure_ascii=False, default=_as_text).encode(errors="backslashreplace") + b"\n"
    except ConceptError:
        raise
    except (TypeError, ValueError, RecursionError) as error:
        raise ConceptError(f"A row can't be written as JSON: {error}") from error


def as_valid_line(row: Mapping[str, Any]) -> bytes:
    """JSON has no NaN, which becomes null, and no infinity, which becomes text."""
    line = as_line(row)
    if b"NaN" in line or b"Infinity" in line:
        return as_line(json.loads(line, parse_constant=lambda name: None if name == "NaN" else name))
    return line


def _as_text(value: object) -> str:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | datetime.timedelta | uuid.UUID):
        return str(value)
    raise ConceptError(f"A column holds {type(value).__name__} values, which JSON can't. Drop that column.")
