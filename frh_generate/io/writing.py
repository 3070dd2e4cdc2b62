"""Writing a file so that a reader or a crash never meets half of it."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import ConceptError


def check_target(path: str | os.PathLike[str]) -> None:
    """It is a plain file, or can become one."""
    if os.path.exists(Path(path)) and not os.path.isfile(Path(path)):
        raise ConceptError(f"Can't write {path}: it isn't a plain file.")
    if not os.path.isdir(folder := Path(path).parent):
        raise ConceptError(f"Can't write {path}: there is no folder {folder}.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft to write to. It takes the place of `path` if the block ends well."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f"{_draft_prefix(target)}{uuid.uuid4().hex}.tmp"
    check_target(path)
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


def remove_drafts(path: str | os.PathLike[str]) -> None:
    """Those that a killed writer of `path` left. The caller must be its only writer."""
    target = Path(os.path.realpath(path))
    for draft in target.parent.glob(f"{_draft_prefix(target)}*.tmp"):
        draft.unlink(missing_ok=True)


def _draft_prefix(target: Path) -> str:
    return f".{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]}-"  # the name itself may be too long


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
