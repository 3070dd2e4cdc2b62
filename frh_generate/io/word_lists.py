"""A user's list of words: as typed, in a file of its own, or in a column of a table."""

import csv
import io
import json
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pydantic import TypeAdapter

from ..errors import ConceptError
from . import paths
from .columns import fold, listed
from .formats.delimited import DECLARED
from .tables import is_table, read_columns, read_records
from .text import MAX_CHARACTERS, read_text

_HEADINGS = [f"{name}{ending}" for name in ("word", "term", "phrase", "keyword") for ending in ("", "s")]
_SEPARATOR = re.compile(r'(?:(?<![^\s,;，、；､،])"(?:[^"]|"")*")|([;\t，、；､،])')  # outside quotes
_NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:e[-+]?\d+)?%?")
_COUNTED = re.compile(rf"([^\t]*[^\s,;:=])([ \t]|: | ?= ?| \()\s*{_NUMBER.pattern}\)?\s*")
_NOTE = re.compile(r"\S(?::| [-–—=|]| ?(?:→|[-=]>)) \S| \(.+\)$")  # perhaps, as in `tapestry - overused`
_COMMENT = re.compile(r"(?m)(?:^|[ \t])(?:#+|//)(?:[ \t].*)?$|^[ \t]*(?:[-=*_~]{3,}|```\w*)[ \t]*$")  # `C#` is none
_BULLET = re.compile(r"(?m)^[ \t]*(?:(?:[-*+–—]|\(?\d{1,5}[.)])[ \t]|[•◦▪‣·●])[ \t]*(?:\[[ xX]][ \t]+)?")
_CURLY = re.compile(r'[“„«] ?([^“”„«»"\n]+?) ?[”“»](?=[ \t]*(?:[,;，、；]|$))', re.MULTILINE)
_WRAPPED = re.compile(r"(?:(['`]|\*\*?)(.+?)\1|[‘“「](.+)[’”」])")
_LONG, _RARE = 10, 0.2  # a list of so many lines has one entry a line, if no more than this share has a separator

_Entries = list[str | tuple[str] | tuple[str, float]] | dict[str, float]  # a weight or a count may follow each
_JSON: TypeAdapter[_Entries] = TypeAdapter(_Entries)


def split_words(text: str) -> list[str]:
    """A JSON list, or entries that end at a line break, a tab, or a comma or semicolon of any script."""
    words = _json_list(text)
    return _noting(_cells(_grid(_bare(text)))) if words is None else words


def read_word_list(path: str, column: str | None = None) -> list[str]:
    """Without `column`, a table's words are under a heading such as `word`. A file with no heading is all words."""
    kind = paths.suffix(path)
    if column is not None:
        return _column(path, column)
    if kind in paths.EXCEL_SUFFIXES:
        from .formats import excel

        return _from_grid(path, list(_bounded(excel.texts(path), path)))
    if kind == ".json" and os.path.getsize(path) <= MAX_CHARACTERS and (words := _json_list(read_text(path), True)):
        return words
    if os.path.isdir(path) or (is_table(path) and kind not in paths.DELIMITED_SUFFIXES):
        names = list(next(read_records(path, _HEADINGS[:1]), (0, {"word": ""}))[1])
        if (column := names[0] if len(names) == 1 else _heading(names)) is None:
            raise _which_column(path, names)
        return _column(path, column)
    if (words := _json_list(text := read_text(path))) is not None:
        return words
    lines = list(filter(str.strip, (text := _bare(text)).splitlines()))
    counted = [match for line in lines if (match := _COUNTED.fullmatch(line))]
    if lines and len(counted) == len(lines) and (len(lines) >= _LONG or all(match[2] != " " for match in counted)):
        if any(match[2] != "\t" for match in counted):
            warnings.warn(f"The number that ends each line of {path} is taken as a count, and left out.", stacklevel=1)
        return _cells([match[1].strip('"')] for match in counted)
    parted = [line for line in lines if re.search(r"[,;\t，、；､،]\s*[^\s,;]", line)]
    if is_table(path):
        return _from_grid(path, _grid(text), text)
    if len(lines) < _LONG or len(parted) > _RARE * len(lines):
        return _noting(_from_grid(path, _grid(text), text))
    if parted:
        warnings.warn(
            f"{path} has one entry a line, so a line such as {parted[0].strip()!r} is one phrase.", stacklevel=1
        )
    return _noting(_cells([re.sub(r'^"(.+)"$', r"\1", line.strip(" \t,;，、；､،"))] for line in lines))


def _bare(text: str) -> str:
    """Without comments, rules, bullets and numbering, and with straight quotes round entries."""
    text = _BULLET.sub("", _COMMENT.sub("", DECLARED.sub("", text, 1)))
    return _CURLY.sub(
        lambda match: (
            match[0] if text[max(match.start() - 2, 0) : match.start()].rstrip(" ")[-1:].isalnum() else f'"{match[1]}"'
        ),
        text,
    )


def _cells(rows: Iterable[Iterable[str]]) -> list[str]:
    """The entries, without a bullet before them or quotes or markup round them."""
    cells = (_BULLET.sub("", cell).strip() for row in rows for cell in row)
    return [(found[2] or found[3]) if (found := _WRAPPED.fullmatch(cell)) else cell for cell in cells if cell]


def _noting(entries: list[str]) -> list[str]:
    """The same, after a message if any may have a note, with which it would never match."""
    if noted := list(filter(_NOTE.search, entries)):
        advice = "Put a note after ` # `, or save the list as JSON if each entry is meant whole."
        if len(noted) > max(len(entries) / 2, 1):
            raise ConceptError(f"Most entries seem to have a note or be a table's row, as {noted[0]!r} does. {advice}")
        warnings.warn(f"Each of these is one phrase, and matches only whole: {listed(noted)}. {advice}", stacklevel=1)
    return entries


def _column(path: str, column: str) -> list[str]:
    rows = (row.cells for row in read_columns(path, [column], must_be_table=True))
    return _cells(_bounded(rows, path))


def _bounded(rows: Iterable[list[str]], path: str) -> Iterator[list[str]]:
    length = 0
    for row in rows:
        if (length := length + sum(len(cell) + 1 for cell in row)) > MAX_CHARACTERS:
            raise ConceptError(f"{path} has too many words: at most {MAX_CHARACTERS:,} characters.")
        yield [cell.strip() for cell in row]


def _json_list(text: str, may_be_table: bool = False) -> list[str] | None:
    value = None
    with suppress(ValueError, RecursionError):
        value = _unwrapped(json.loads(text))
        entries = (entry if isinstance(entry, str) else entry[0] for entry in _JSON.validate_python(value))
        return [entry.strip() for entry in entries if entry.strip()]
    parts = list(value.values()) if isinstance(value, dict) else []
    lengths = {len(part) for part in parts if isinstance(part, list)}
    if any(map(_is_keyed, parts)) or len(lengths) > 1:
        raise ConceptError('The words are nested in groups. Save them as one flat list, such as ["espresso", "latte"].')
    if not may_be_table and re.match(r"""\s*(\[[\s[]*["{]|\{\s*"|\[\s*'.*'\s*\]\s*$)""", text):
        raise ConceptError('The words start as JSON does, but aren\'t a list such as ["espresso", "latte"].')
    return None


def _unwrapped(value: object) -> object:
    """An object's only group of entries, if it is alone or under a heading. A second group may be words too."""
    if not isinstance(value, dict):
        return value
    groups = [key for key, part in value.items() if isinstance(part, list) or _is_keyed(part)]
    return value[groups[0]] if len(groups) == 1 and (len(value) == 1 or _heading(groups)) else value


def _is_keyed(value: object) -> bool:
    """Whether it is an object with names for keys. A column that pandas saved has the rows' numbers."""
    return isinstance(value, dict) and not all(map(str.isdigit, value))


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
        if len(set(map(len, rows))) == 1:
            return _cells([row[rows[0].index(heading)]] for row in rows[1:])
        if paths.is_stream(path):
            raise _which_column(path, rows[0])
        return _column(path, heading)
    if is_table(path) and any(len(list(filter(None, row))) > 1 and _heading(row) for row in rows[1:10]):
        raise ConceptError(f"{path} has other rows above its header. The header must come first.")
    if is_grid and len(named := [cells for cells in columns if not all(map(_NUMBER.fullmatch, cells))]) == 1:
        return _cells(named)  # beside their weights or counts
    if is_grid and any(all(map(_NUMBER.fullmatch, cells[1:])) for cells in columns):
        raise _which_column(path, rows[0])
    if is_grid and is_table(path):
        warnings.warn(f"Every cell of {path} is taken as a word. To take one column, use --words-column.", stacklevel=1)
    return _cells(rows)


def _heading(names: list[str]) -> str | None:
    found = [name for name in names if fold(name) in _HEADINGS]
    return found[0] if len(found) == 1 else None


def _which_column(path: str, names: list[str]) -> ConceptError:
    return ConceptError(
        f"{path} is a table whose first row is {listed(names)}. Name its column of words with --words-column."
    )
