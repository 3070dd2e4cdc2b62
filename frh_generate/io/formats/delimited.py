"""CSV and its kin. Every cell stays text: a reader that infers types would turn `007` into 7."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from ...errors import ConceptError
from ..columns import Records, as_record, check_header, column_keys
from ..text import peek

Rows = Iterator[tuple[int, list[str]]]  # with the lines that they start at

SEPARATORS, TABS_FIRST = ",;\t|", "\t,;|"
DECLARED = re.compile(r'\A"?sep=(.)"?[,;]*\n', re.IGNORECASE)  # Excel's first line
_BLANK = ' \t\n,;|"'


def records(lines: Iterator[str], name: str, wanted: str, separators: str) -> Records:
    """The separator is the one that gives the header the wanted column, and then the most columns."""
    first, lines = peek(lines, 1, _BLANK)
    if first and (declared := DECLARED.match(first[0])):
        return (yield from records(("\n" if line is first[0] else line for line in lines), name, wanted, declared[1]))
    if not first:
        return

    def fit(separator: str) -> tuple[bool, int]:
        header = split(first[0], separator)
        return bool(column_keys(header, wanted)), len(header)

    separator = max(separators, key=fit)
    every = _tabbed(lines, name) if separator == "\t" else _quoted(lines, name, separator, f"{separator} " in first[0])
    rows = ((number, row) for number, row in every if any(map(str.strip, row)))
    header = [cell.strip() for cell in next(rows, (0, []))[1]]
    check_header(header, name)
    for number, row in _fitting(rows, header, name, separator):
        yield number, as_record(header, row, "")


def split(line: str, separator: str) -> list[str]:
    """The cells of what may be a header."""
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])


def _fitting(rows: Rows, header: list[str], name: str, separator: str) -> Rows:
    """A separator after the last column may be the end of a text, unless it follows every one of several rows."""

    def misfit(number: int, row: list[str]) -> ConceptError:
        return ConceptError(
            f"{name}, row {number} has {len(row)} cells, but the header has {len(header)}: {header}. "
            f"The header must come first, and a cell that holds {separator!r} needs quotes."
        )

    doubt, count, all_trail = None, 0, len(header) > 1
    for number, row in rows:
        if any(map(str.strip, row[len(header) :])):
            raise misfit(number, row)
        trails = len(row) > len(header)
        count, all_trail = count + 1, all_trail and trails
        if trails and separator in ",;" and row[len(header) - 1].strip():
            doubt = doubt or misfit(number, row)
        if doubt and not all_trail:
            raise doubt
        yield number, row
    if doubt and count == 1:
        raise doubt


def _quoted(lines: Iterable[str], name: str, separator: str, is_spaced: bool) -> Rows:
    """A space after a separator belongs to the cell, unless the header has one too."""
    reader, start = csv.reader(lines, delimiter=separator, skipinitialspace=is_spaced, strict=True), 1
    try:
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise _unreadable(name, start, error) from error


def _tabbed(lines: Iterator[str], name: str) -> Rows:
    """Spreadsheets quote cells as in CSV. Other programs write quotes as they are, which breaks CSV's rules."""
    held: list[str] = []  # the lines of the row that is being read
    start, tabs, first_quoted = 1, 0, 0

    def watched() -> Iterator[str]:
        for line in lines:
            held.append(line)
            yield line

    try:
        for row in csv.reader(watched(), delimiter="\t", strict=True):
            if tabs and len(held) > 1 and all(line.count("\t") == tabs for line in held if line.strip()):
                raise ConceptError(
                    f"{name}, line {start} opens a quote that closes at line {start + len(held) - 1}, so these lines "
                    "may be one row or several. Save the table as CSV, .xlsx or JSON Lines."
                )
            if not first_quoted and row and row != held[0].removesuffix("\n").split("\t"):
                first_quoted = start
            yield start, row
            tabs = tabs or (len(row) - 1 if any(map(str.strip, row)) else 0)
            start += len(held)
            held.clear()
    except csv.Error as error:
        if sum(map(len, held)) > csv.field_size_limit():
            raise _unreadable(name, start, error) from error
        if first_quoted:
            raise ConceptError(
                f"{name} has quotes round a cell at line {first_quoted}, but quotes that are part of the text at line "
                f"{start}. Check its quotes, or save the table as CSV, .xlsx or JSON Lines."
            ) from error
        for number, line in enumerate(chain(held, lines), start):
            if line.strip() and line.count("\t") < tabs:  # the rest of a quoted cell, so the quotes were a mistake
                raise _unreadable(name, start, error) from error
            yield number, line.removesuffix("\n").split("\t")


def _unreadable(name: str, line: int, error: csv.Error) -> ConceptError:
    return ConceptError(f"Can't read {name} from line {line}: {error}. Check its quotes.")
