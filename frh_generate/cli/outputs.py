"""What commands put out: files, checked before any time is spent, and tables."""

import csv
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ..errors import ConceptError
from ..io.pages import GENERATOR
from ..io.writing import check_target
from .terminal import show, visible

_HEAD = 300  # bytes in which one of our files names itself
_SHOWN = 70  # characters of a text in a table


def check_output(path: str | Path, signature: str = GENERATOR) -> Path:
    """A file can be written there. One that exists is replaced only if it is our own output of the same kind."""
    path = Path(path)
    check_target(path)
    if not os.access(path.parent, os.W_OK):
        raise ConceptError(f"Can't write {path}: its folder is read-only.")
    if path.exists():
        if not (path.is_file() and os.access(path, os.R_OK)):
            raise ConceptError(f"Can't write {path}: it isn't a plain, readable file.")
        with path.open("rb") as file:
            head = file.read(_HEAD)
        if head and signature.encode() not in head:
            raise ConceptError(f"{path} exists and isn't this command's output. Remove it, or choose another name.")
    return path


def check_concept_output(path: str | Path) -> Path:
    if os.path.isfile(path):
        from ..concepts.files import read_concept

        try:
            read_concept(Path(path))
        except ConceptError as error:
            raise ConceptError(f"{path} exists and isn't a concept file. Remove it, or choose another name.") from error
    return check_output(path, signature="")


def check_sheet(path: str | Path, headers: Iterable[Sequence[str]]) -> Path:
    """A CSV file that exists is replaced only if it has one of our headers, and nobody has added a column to it."""
    path = check_output(path, signature="")
    if path.exists() and path.stat().st_size:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file, suppress(csv.Error, ValueError):
            rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)  # a spreadsheet saves its texts without quotes
            header = next(rows, [])
            if header in map(list, headers) and all(len(row) == len(header) for row in rows):
                return path
        raise ConceptError(
            f"{path} exists and isn't this command's output, or has been changed. Remove it, or choose another name."
        )
    return path


def stem_of(name: str, kind: str, suffix: str) -> str:
    """The name of a page and of a file beside it. It may have the suffix of either already."""
    stem = name.removesuffix(".html").removesuffix(suffix)
    if os.path.basename(stem) in ("", ".", ".."):
        raise ConceptError(f"--output needs a file name without a suffix, such as {os.path.join(stem, kind)}.")
    return stem


def page_and_json(name: str, kind: str) -> tuple[Path, Path]:
    stem = stem_of(name, kind, ".json")
    return check_output(f"{stem}.html"), check_output(f"{stem}.json", f'"format": "frh-{kind}"')


def shortened(text: str) -> str:
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}..."


def print_table(rows: Iterable[Iterable[object]]) -> None:
    cells = [[visible(re.sub(r"[\t\n\u2028\u2029]", " ", str(cell))) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        show("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
