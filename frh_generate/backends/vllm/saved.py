"""The concept files in the folder that the operator names."""

import os
from functools import cache
from pathlib import Path

from ...errors import ConceptError

FOLDER = "FRH_CONCEPTS"  # the environment variable
MAX_SAVED = 256  # each is compiled at the start, and stays in memory


def saved_files() -> dict[str, Path]:
    """Each file by its name without the ending. A request's name is only ever a key of this, and never in a path."""
    folder = os.environ.get(FOLDER)
    return _listed(folder) if folder else {}


@cache
def _listed(folder: str) -> dict[str, Path]:
    try:
        paths = sorted(Path(folder).expanduser().iterdir())
    except OSError as error:
        raise ConceptError(f"{FOLDER} names {folder}, which can't be read as a folder: {error.strerror}.") from error
    files = {path.stem: path for path in paths if path.suffix == ".safetensors" and not path.name.startswith(".")}
    if len(files) > MAX_SAVED:
        raise ConceptError(f"{FOLDER} may hold at most {MAX_SAVED} concept files, and {folder} has {len(files):,}.")
    return files
