"""The rows of a run. They are read twice: to check, count and hash them, and then to generate."""

import datetime
import decimal
import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..errors import ConceptError
from ..io.tables import column_key, read_records
from ..io.text import STANDARD_INPUT

RESULT_COLUMNS = ("generated_text", "concept_name", "concept_score", "finish_reason", "generation_error")


class Source:
    def __init__(self, prompts: Any, column: str, concept_column: str | None) -> None:
        self.column, self.concept_column = column, concept_column
        self._names = [column, *([concept_column] if concept_column else [])]
        self._path = os.fspath(prompts) if isinstance(prompts, str | os.PathLike) else None
        if not self._path and (isinstance(prompts, Mapping) or not isinstance(prompts, Iterable)):
            raise ConceptError(f"Expected a path, a data set of one split, or a list, got {type(prompts).__name__}.")
        self._rows = prompts
        is_stream = self._path and os.path.exists(self._path) and not os.path.isfile(self._path)
        if isinstance(prompts, Iterator) or self._path == STANDARD_INPUT or is_stream:  # these can be read only once
            self._rows, self._path = list(self), None

        digest, self.count = hashlib.sha256(), 0
        for row in self:
            self.count += 1
            for name in self._names if self.count == 1 else ():
                column_key(row, name, self._path or "The input")
            for name in filter(row.__contains__, RESULT_COLUMNS):
                raise ConceptError(f"The input has a column {name!r}, which the output needs. Rename it.")
            digest.update(as_line(row))
        if not self.count:
            raise ConceptError(f"{self._path or 'The input'} has no rows.")
        self.digest = digest.hexdigest()

    def __iter__(self) -> Iterator[Mapping[str, Any]]:
        if self._path:
            return (record for _, record in read_records(self._path, self._names))
        return (row if isinstance(row, Mapping) else {self.column: row} for row in self._rows)


def as_line(row: Mapping[str, Any]) -> bytes:
    """One line of JSON. Half a surrogate pair, which JSON can hold and UTF-8 can't, stays an escape."""
    return json.dumps(dict(row), ensure_ascii=False, default=_as_text).encode(errors="backslashreplace") + b"\n"


def _as_text(value: object) -> str:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | datetime.timedelta | uuid.UUID):
        return str(value)
    raise ConceptError(f"A column holds {type(value).__name__} values, which JSON can't. Drop that column.")
