"""The texts that a command reads: an argument, a file or standard input, whole or row by row."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from ..errors import ConceptError
from ..io.paths import BINARY_SUFFIXES, STANDARD_INPUT, is_saved_data_set, looks_like_path, missing, suffix
from ..io.tables import is_table, read_columns
from ..io.text import read_text

MAX_TEXTS = 100_000
T = TypeVar("T")


def source_of(args: Namespace) -> str:
    if args.text is None and sys.stdin.isatty():
        raise ConceptError("Give a text or a file, or pipe a text in.")
    return STANDARD_INPUT if args.text is None else args.text


def is_file(source: str) -> bool:
    return source == STANDARD_INPUT or os.path.exists(source)


def has_many(args: Namespace, source: str) -> bool:
    """Whether rows were asked for, or the source has nothing else."""
    is_binary = (
        is_file(source) and is_table(source) and (suffix(source) in BINARY_SUFFIXES or is_saved_data_set(source))
    )
    return args.lines or args.column is not None or is_binary


def whole(source: str, verb: str) -> str:
    if os.path.isdir(source):
        raise missing(source, f"It is a folder. Name a file in it or, to {verb} these very words, pipe them in.")
    if not is_file(source) and looks_like_path(source):
        raise missing(source, f"To {verb} these very words, pipe them in.")
    return read_text(source) if is_file(source) else source


def read_rows(source: str, column: str) -> list[tuple[str, str]]:
    """Each text, after its place in the file."""
    return [(place, text) for place, (text,) in limited(read_columns(source, [column]), source, MAX_TEXTS)]


def limited(given: Iterable[T], source: str, most: int) -> list[T]:
    """A source's rows, if it has some and not too many."""
    rows = list(islice(given, most + 1))
    if len(rows) > most:
        raise ConceptError(f"{source} has over {most:,} texts. Split it.")
    if not rows:
        raise ConceptError(f"{'Standard input' if source == STANDARD_INPUT else source} has no texts.")
    return rows
