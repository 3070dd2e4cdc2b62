"""Writing a file so that a reader or a crash never meets half of it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import ConceptError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft to write to. It takes the place of `path` if the block ends well."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{uuid.uuid4().hex}.tmp"
    if target.exists() and not target.is_file():
        raise ConceptError(f"Can't write {path}: it isn't a plain file.")
    try:
        draft.touch()
        mode = draft.stat().st_mode  # what the umask allows; safetensors would make the file private
        yield draft
        draft.chmod(mode)
        os.replace(draft, target)
    except OSError as error:
        raise ConceptError(f"Can't write {path}: {error.strerror or error}") from error
    finally:
        if os.path.exists(draft):
            draft.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")
