"""The sheets of an Excel workbook, streamed."""

import datetime
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from ...errors import ConceptError
from ..columns import Records, as_record, as_text, check_header, column_keys, listed

Rows = list[list[str]]

MAX_UNPACKED = 200_000_000  # bytes
_MAX_ROWS = 1_048_576  # of a sheet, as in Excel


class _Unknown(str):
    """A formula that failed, or whose result the file doesn't hold."""


def records(path: str, names: Sequence[str]) -> Records:
    """The named columns are text. In the others, numbers and truth values keep their types."""
    rows = _rows(path, names[0])
    header = list(map(as_text, next(rows, (0, []))[1]))
    check_header(header, path)
    wanted = [key for name in names for key in column_keys(header, name)]
    for number, cells in rows:
        record = as_record(header + [""] * (len(cells) - len(header)), cells, None)
        yield number, record | {key: _text(record[key], path, number) for key in wanted}


def sheets(path: str, column: str | None, bound: Callable[[Iterable[list[str]]], Rows]) -> dict[str, Rows]:
    """The rows of each sheet that has any, as `bound` lists them. With `column`, its cells in each that has it."""
    found = {}
    with _opened(path) as filled:
        for title, rows in filled.items():
            places: list[int] | None = None
            if column is not None:
                header = list(map(as_text, next(rows, (0, []))[1]))
                places = [header.index(key) for key in column_keys(header, column)]
            texts = (
                [_text(cell, path, number) for place, cell in enumerate(cells) if places is None or place in places]
                for number, cells in rows
            )
            if places != [] and (own := bound(texts)):
                found[title] = own
    return found


def _text(value: object, path: str, number: int) -> str:
    if isinstance(value, _Unknown):
        raise ConceptError(
            f"{path}, row {number} has a formula with no result: {str(value)[:60]!r}. "
            "Put right what it needs, and save the file from a spreadsheet program."
        )
    return "" if value is None else str(value)


def _rows(path: str, wanted: str) -> Iterator[tuple[int, list[Any]]]:
    """Those of the first sheet that has the wanted column."""
    with _opened(path) as filled:
        firsts = {title: first for title, rows in filled.items() for first in islice(rows, 1)}
        fitting = [title for title, (_, row) in firsts.items() if column_keys(map(as_text, row), wanted)]
        for title in (fitting or list(firsts))[:1]:
            if others := [other for other in firsts if other != title]:
                warnings.warn(f"Only the sheet {title!r} of {path} is read, and not {listed(others)}.", stacklevel=1)
            yield firsts[title]
            yield from filled[title]


@contextmanager
def _opened(path: str) -> Iterator[dict[str, Iterator[tuple[int, list[Any]]]]]:
    """Each sheet's rows that aren't blank, with their numbers. A hidden sheet comes last."""
    try:
        with ExitStack() as stack:
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
                    raise ConceptError(f"{path} unpacks to over {MAX_UNPACKED // 10**6} MB. Save it as CSV.")
            results, formulas = (
                stack.enter_context(closing(load_workbook(path, read_only=True, data_only=only, keep_links=False)))
                for only in (True, False)
            )
            ordered = sorted(results.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
            yield {sheet.title: _filled(sheet, formulas[sheet.title]) for sheet in ordered}
    except ConceptError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise ConceptError(f"Can't read {path} as an Excel workbook: {error}") from error


def _filled(results: Any, formulas: Any) -> Iterator[tuple[int, list[Any]]]:
    for sheet in (results, formulas):
        sheet.reset_dimensions()  # some programs state a size that is too small, which would drop rows
    for number, pair in enumerate(zip(results.iter_rows(), formulas.iter_rows(), strict=True), 1):
        if number > _MAX_ROWS:
            raise ValueError(f"a sheet has at most {_MAX_ROWS:,} rows")
        cells = list(map(_value, *pair))
        if any(map(as_text, cells)):
            yield number, cells


def _value(cell: Any, formula: Any) -> Any:
    value = cell.value
    if cell.data_type == "e" or (value is None and formula.data_type == "f" and cell.data_type == "n"):
        return _Unknown(value or formula.value)
    if isinstance(value, str):
        return re.sub(r"\r\n?", "\n", re.sub("_x00[01][0-9A-F]_", lambda match: unescape(match[0]), value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    if type(value) is int and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))  # as it is shown, such as 007
    return value
