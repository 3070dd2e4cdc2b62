"""A user's list of words: as typed, in a file of its own, or in a column of a table."""

import csv
import io
import json
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..errors import ConceptError
from . import paths
from .columns import fold, listed
from .tables import is_table, read_columns, read_records
from .text import MAX_CHARACTERS, read_text

_HEADINGS = [f"{name}{ending}" for name in ("word", "term", "phrase", "keyword") for ending in ("", "s")]
_SEPARATOR = re.compile(r'(?:(?<![^\s,;，、；､،])"(?:[^"]|"")*")|([;\t，、；､،])')  # outside quotes
_NUMBER = re.compile(r"[-+]?\d[\d.,]*%?")


def split_words(text: str) -> list[str]:
    """A JSON list, or entries that end at a line break, a tab, or a comma or semicolon of any script."""
    words = _json_list(text)
    return [cell for row in _grid(text) for cell in row if cell] if words is None else words


def read_word_list(path: str, column: str | None = None) -> list[str]:
    """Without `column`, a table's words are under a heading such as `word`. A file with no heading is all words."""
    kind = paths.suffix(path)
    if column is not None:
        return _column(path, column)
    if kind in paths.EXCEL_SUFFIXES:
        from .formats import excel

        return _from_grid(path, list(_bounded(excel.texts(path), path)))
    if os.path.isdir(path) or (is_table(path) and kind not in paths.DELIMITED_SUFFIXES):
        names = list(next(read_records(path, _HEADINGS[:1]), (0, {"word": ""}))[1])
        if (column := names[0] if len(names) == 1 else _heading(names)) is None:
            raise _which_column(path, names)
        return _column(path, column)
    text = read_text(path)
    words = _json_list(text)
    return _from_grid(path, _grid(text), text) if words is None else words


def _column(path: str, column: str) -> list[str]:
    rows = (row.cells for row in read_columns(path, [column], must_be_table=True))
    return [word for (word,) in _bounded(rows, path) if word]


def _bounded(rows: Iterable[list[str]], path: str) -> Iterator[list[str]]:
    length = 0
    for row in rows:
        if (length := length + sum(len(cell) + 1 for cell in row)) > MAX_CHARACTERS:
            raise ConceptError(f"{path} has too many words: at most {MAX_CHARACTERS:,} characters.")
        yield [cell.strip() for cell in row]


def _json_list(text: str) -> list[str] | None:
    with suppress(ValueError, RecursionError):
        if isinstance(words := json.loads(text), list) and all(isinstance(word, str) for word in words):
            return [word.strip() for word in words if word.strip()]
    if re.match(r'\s*(\[\s*["{]|\{\s*"|\[\s*\'.*\'\s*\]\s*$)', text):
        raise ConceptError('The words start as JSON does, but aren\'t a list such as ["espresso", "latte"].')
    return None


def _grid(text: str) -> list[list[str]]:
    """The rows that aren't blank. Quotes round an entry are dropped."""
    commas = _SEPARATOR.sub(lambda match: "," if match[1] else match[0], text)
    reader = csv.reader(io.StringIO(commas, newline=""), skipinitialspace=True, strict=True)
    try:
        return [[cell.strip() for cell in row] for row in reader if any(map(str.strip, row))]
    except csv.Error as error:
        raise ConceptError(f"Can't read the list of words: {error}. Check its quotes.") from error


def _from_grid(path: str, rows: list[list[str]], text: str = "") -> list[str]:
    columns = [cells for cells in zip(*rows, strict=False) if any(cells)] if len(rows) > 1 else []
    is_grid = len(columns) > 1 and len(set(map(len, rows))) == 1
    first = text.strip().partition("\n")[0]
    may_have_header = is_table(path) or (len(rows) > 1 and "\t" in first) or (is_grid and ", " not in first)
    if may_have_header and len(rows) > 1 and (heading := _heading(rows[0])):
        if len(list(filter(None, rows[0]))) == 1:
            warnings.warn(
                f"The first row of {path}, {heading!r}, is taken as a heading and not as a word.", stacklevel=1
            )
        if is_grid and re.search("[，、；]", first):  # only a list of words is split at these
            return [word for row in rows[1:] if (word := row[rows[0].index(heading)])]
        if paths.is_stream(path):
            raise _which_column(path, rows[0])
        return _column(path, heading)
    if is_table(path) and any(len(list(filter(None, row))) > 1 and _heading(row) for row in rows[1:10]):
        raise ConceptError(f"{path} has other rows above its header. The header must come first.")
    if is_grid and any(all(map(_NUMBER.fullmatch, cells[1:])) for cells in columns):
        raise _which_column(path, rows[0])
    if is_grid and is_table(path):
        warnings.warn(f"Every cell of {path} is taken as a word. To take one column, use --words-column.", stacklevel=1)
    return [cell for row in rows for cell in row if cell]


def _heading(names: list[str]) -> str | None:
    found = [name for name in names if fold(name) in _HEADINGS]
    return found[0] if len(found) == 1 else None


def _which_column(path: str, names: list[str]) -> ConceptError:
    return ConceptError(
        f"{path} is a table whose first row is {listed(names)}. Name its column of words with --words-column."
    )
