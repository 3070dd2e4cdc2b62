"""A user's list of words in a file of its own, or in a column of a table."""

import math
import os
import re
import warnings
from collections.abc import Iterable
from functools import partial

from ..errors import ConceptError
from . import paths
from .columns import listed
from .tables import is_table, read_columns, read_records
from .text import MAX_CHARACTERS, read_text
from .word_text import HEADINGS, NUMBER, bare, cells, entries, grid, heading, json_list, without_counts

Rows = list[list[str]]

# What a table's first row may call its entries, beside the `HEADINGS` that choose a column.
_LABEL = re.compile(
    r"(?i)(?:(?:banned|blocked|forbidden|bad|allowed|brand|company)[ _-]?)?"
    r"(?:(?:word|term|phrase|keyword|name|brand|competitor|product|item|text|ingredient)s?|compan(?:y|ies))"
)
_FIGURE = re.compile(r"(?i)id|count|weight|score|rank|freq(?:uency)?|notes?|category")  # beside a heading
_TOTAL = re.compile(r"(?i)(?:grand )?totals?:?")
_TITLE_ROWS = 10  # within which a header that doesn't come first is noticed


def read_word_list(path: str, column: str | None = None) -> list[str]:
    """Without `column`, a table's words are under a heading such as `word`, or are its only column."""
    kind = paths.suffix(path)
    if kind in paths.EXCEL_SUFFIXES:
        return _from_workbook(path, column)
    if column is not None:
        return _column(path, column)
    if kind == ".json" and os.path.getsize(path) <= MAX_CHARACTERS and (words := json_list(read_text(path), True)):
        return words
    if os.path.isdir(path) or (is_table(path) and kind not in paths.DELIMITED_SUFFIXES):
        names = list(next(read_records(path, HEADINGS[:1]), (0, {"word": ""}))[1])
        if (column := names[0] if len(names) == 1 else heading(names)) is None:
            raise _which_column(path, names)
        return _column(path, column)
    text = read_text(path)
    if (words := json_list(text)) is not None or (words := without_counts(text := bare(text))) is not None:
        return words
    if not (is_table(path) or _has_columns(text)):
        return entries(text)
    rows = grid(text)
    if is_table(path) and len(set(map(len, rows))) > 1 and (column := heading(rows[0])):
        return _column(path, column)  # another column's commas aren't its separators
    return _from_table(path, rows)


def _has_columns(text: str) -> bool:
    """Whether a text file is a table: each line has as many cells, and not as a sentence would part them."""
    lines = [line.strip(" ,;\t") for line in text.split("\n") if line.strip(" ,;\t")]
    if len(lines) < 2 or not all(re.search("[,;\t]", line) for line in lines):
        return False
    rows = grid("\n".join(lines))
    is_spaced = ", " in lines[0] and not any(_LABEL.fullmatch(cell) or NUMBER.fullmatch(cell) for cell in rows[0])
    return len(rows[0]) > 1 and ("\t" in lines[0] or (len(set(map(len, rows))) == 1 and not is_spaced))


def _from_workbook(path: str, column: str | None) -> list[str]:
    """No sheet is dropped, unless the user has named a column that it lacks."""
    from .formats import excel

    sheets = excel.sheets(path, column, partial(_bounded, path))
    if column is not None:
        return cells(row for rows in sheets.values() for row in rows) if sheets else _column(path, column)
    if len(sheets) > 1 and not all(heading(rows[0]) for rows in sheets.values()):
        raise ConceptError(
            f"{path} has the sheets {listed(sheets)}, and any of them may hold words. Head each sheet's words "
            "`word`, or name their column with --words-column."
        )
    return [word for rows in sheets.values() for word in _from_table(path, rows)]


def _from_table(path: str, rows: Rows) -> list[str]:
    if len(rows) == 1 and heading(rows[0]) and any(map(_FIGURE.fullmatch, rows[0])):
        raise ConceptError(f"{path} has only a header, {listed(rows[0])}, and no words.")
    if len(rows) < 2:
        return cells(rows)
    rows = rows[:-1] if _is_total(rows) else rows
    width = max(map(len, rows))
    columns = [own for own in zip(*(row + [""] * (width - len(row)) for row in rows), strict=True) if any(own)]
    if len(columns) == 1 and _LABEL.fullmatch(columns[0][0]):
        warnings.warn(f"The first row of {path}, {columns[0][0]!r}, is taken as a heading.", stacklevel=1)
        return cells([columns[0][1:]])
    if name := heading(rows[0]):
        return cells(own[1:] for own in columns if own[0] == name)
    if any(len(list(filter(None, row))) > 1 and heading(row) for row in rows[1:_TITLE_ROWS]):
        raise ConceptError(f"{path} has other rows above its header. The header must come first.")
    texts = [own for own in columns if not all(map(NUMBER.fullmatch, filter(None, own[1:])))]
    if len(texts) == 1 and _LABEL.fullmatch(texts[0][0]):
        return cells([texts[0][1:]])
    named = [own for own in columns if not all(map(NUMBER.fullmatch, filter(None, own)))]  # no weights or counts
    if len(named) > 1 or (len(columns) > 1 and not named):
        raise _which_column(path, rows[0])
    return cells(named or columns)


def _is_total(rows: Rows) -> bool:
    """Whether the last row sums a column under a label such as `Total`, which alone could be a brand."""
    figures = (
        [float(cell) for cell in own if re.fullmatch(r"\d+(?:\.\d+)?", cell)] for own in zip(*rows, strict=False)
    )
    is_sum = any(len(own) > 2 and math.isclose(sum(own[:-1]), own[-1]) for own in figures)
    return is_sum and any(map(_TOTAL.fullmatch, rows[-1]))


def _column(path: str, column: str) -> list[str]:
    return cells(_bounded(path, (row.cells for row in read_columns(path, [column], must_be_table=True))))


def _bounded(path: str, rows: Iterable[list[str]]) -> Rows:
    length, found = 0, []
    for row in rows:
        if (length := length + sum(len(cell) + 1 for cell in row)) > MAX_CHARACTERS:
            raise ConceptError(f"{path} has too many words: at most {MAX_CHARACTERS:,} characters.")
        found.append([cell.strip() for cell in row])
    return found


def _which_column(path: str, names: list[str]) -> ConceptError:
    return ConceptError(
        f"{path} is a table whose first row is {listed(names)}. Name its column of words with --words-column. "
        "If every cell is a word, give each a line of its own."
    )
