"""The shipped WordNet tables: xz text files with a header line, read on first use.

Except in `irregular`, row i of every table describes the same synset. scripts/build_wordnet.py lists the fields.
"""

import lzma
from functools import cache
from importlib.resources import files
from itertools import accumulate

from ..errors import ConceptError

HEADER = "# frh_generate WordNet 3.0 table, format 1"


@cache
def read(table: str) -> list[str]:
    """The rows of a table, such as `eng/names`."""
    path = files(__package__) / "data" / f"{table}.xz"
    try:
        header, *rows = lzma.decompress(path.read_bytes()).decode().split("\n")[:-1]
    except (OSError, ValueError, lzma.LZMAError) as error:
        raise ConceptError(f"Can't read the WordNet table {path} ({error}). Reinstall frh-generate.") from error
    if header != HEADER:
        raise ConceptError(f"The WordNet table {path} has another format ({header!r}). Reinstall frh-generate.")
    return rows


def names() -> list[str]:
    """The canonical name of each row."""
    return read("eng/names")


@cache
def rows_by_name() -> dict[str, int]:
    return {name: row for row, name in enumerate(names())}


def part_of_speech(row: int) -> str:
    """n, v, a or r: a satellite adjective counts as an adjective."""
    return names()[row].rsplit(".", 2)[1].replace("s", "a")


@cache
def synset_ids() -> list[str]:
    """Each row's id in WordNet's and the Open Multilingual WordNet's own files, such as `02084071-n`."""
    offsets = accumulate(map(int, read("eng/offsets")))
    return [f"{offset:08d}-{part_of_speech(row)}" for row, offset in enumerate(offsets)]
