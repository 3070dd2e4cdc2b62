"""A corpus: one input, or a folder of them. What is left out of a folder is named in a warning."""

import os
import warnings
from collections.abc import Iterable, Iterator

from ..errors import ConceptError
from . import paths
from .columns import MissingColumn
from .tables import read_documents

_SUFFIXES = paths.TEXT_SUFFIXES + paths.TABLE_SUFFIXES
_MOST_NAMED = 50


def read_corpus(source: str, column: str) -> Iterator[Iterable[str]]:
    """The lines of each document."""
    if not os.path.isdir(source) or paths.is_saved_data_set(source):
        yield from read_documents(source, column)
        return
    entries = list(_entries(source))
    files = sorted(path for path, is_readable in entries if is_readable)
    if not files:
        raise ConceptError(f"The folder {source} has no files that end in {', '.join(sorted(_SUFFIXES))}.")
    _name_skipped([path for path, is_readable in entries if not is_readable], source, "hidden, or not a text or table")
    lacking: list[str] = []
    for path in files:
        is_begun = False
        try:
            for document in read_documents(path, column):
                is_begun = True
                yield document
        except MissingColumn:  # a folder often has a table of notes about its texts
            if is_begun or len(lacking) == len(files) - 1:
                raise
            lacking.append(path)
    _name_skipped(lacking, source, f"having no column {column!r}")


def _entries(folder: str) -> Iterator[tuple[str, bool]]:
    """Each path, and whether it can be read. A hidden folder, or a link to a folder, is one entry."""
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise ConceptError(f"Can't read the folder {folder}: {error.strerror}.") from error
    for entry in entries:
        if entry.name.startswith((".", "~$")):  # the second marks a workbook that is open in Excel
            yield entry.path, False
        elif paths.is_saved_data_set(entry.path):
            yield entry.path, True
        elif entry.is_dir(follow_symlinks=False):
            yield from _entries(entry.path)
        else:
            yield entry.path, os.path.isfile(entry.path) and paths.suffix(entry.name) in _SUFFIXES


def _name_skipped(skipped: list[str], folder: str, cause: str) -> None:
    if skipped:
        names = ", ".join(os.path.relpath(path, folder) for path in sorted(skipped)[:_MOST_NAMED])
        more = f" and {len(skipped) - _MOST_NAMED:,} more" if len(skipped) > _MOST_NAMED else ""
        warnings.warn(f"Skipped in {folder}, as {cause}: {names}{more}.", stacklevel=1)
