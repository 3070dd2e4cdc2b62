"""A run's files, written so that a crash at any moment loses no finished row.

`OUT.run.json` records the model, the options and the input. Each worker of each attempt appends `index<tab>row` lines
to a file of its own in `OUT.parts/`; a torn line is ignored. Once every row is there, they are merged into `OUT`.
"""

import json
import os
import uuid
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ConceptError
from ..io.writing import replacing, write_text

_FORMAT, _VERSION = "frh-run", 1
_PART = "*.part"


class Journal:
    def __init__(self, output: str | os.PathLike[str]) -> None:
        self.output = Path(output)
        self._record, self._parts = Path(f"{self.output}.run.json"), Path(f"{self.output}.parts")
        self._own = self._parts / f"{uuid.uuid4().hex}.part"
        if not self.output.parent.is_dir():
            raise ConceptError(f"Can't write {self.output}: there is no folder {self.output.parent}.")
        self._earlier = self._read_record()
        if self._earlier is None and (self.is_merged or any(self._parts.glob(_PART))):
            raise ConceptError(f"{self.output} exists, and has no {self._record.name} to show that it is a run's.")

    @property
    def is_merged(self) -> bool:
        return self.output.exists() and (not self.output.is_file() or self.output.stat().st_size > 0)

    def begin(self, settings: dict[str, Any], rule_revision: int) -> None:
        """Record the settings or, if there are rows already, check that they were made with the same."""
        settings = json.loads(json.dumps(settings))
        if self._earlier is not None and (self.is_merged or any(self._parts.glob(_PART))):
            was = self._earlier.get
            now = dict.fromkeys(self._earlier.keys() - {"format", "version", "rule_revision"}) | settings
            changes = "; ".join(f"{k} was {was(k)!r} and is now {v!r}" for k, v in now.items() if was(k) != v)
            if changes:
                raise ConceptError(f"{self.output} was begun with other settings: {changes}. Choose another output.")
            if not self.is_merged and was("rule_revision", 1) != rule_revision:
                warnings.warn(
                    f"{self.output} was begun by a release whose rule wrote other tokens. Its finished rows are kept. "
                    f"To have all rows from one rule, stop, delete {self._parts} and run again.",
                    stacklevel=3,
                )
        else:
            record = {"format": _FORMAT, "version": _VERSION, **settings, "rule_revision": rule_revision}
            write_text(self._record, json.dumps(record, indent=1) + "\n")

    def places(self, count: int) -> tuple[list[Path], np.ndarray]:
        """The part files, and for each row [its file, its offset], or -1 if it isn't done."""
        files, places = sorted(self._parts.glob(_PART)), np.full((count, 2), -1)
        for number, path in enumerate(files):
            with self._guard(), path.open("rb") as file:
                offset = 0
                for line in file:
                    index, _, row = line.partition(b"\t")
                    with suppress(ValueError, IndexError):
                        if row.endswith(b"\n") and json.loads(row):
                            places[int(index)] = number, offset + len(index) + 1
                    offset += len(line)
        return files, places

    def append(self, rows: Iterable[tuple[int, bytes]]) -> None:
        with self._guard():
            self._parts.mkdir(exist_ok=True)
            with self._own.open("ab") as file:
                file.writelines(b"%d\t%s" % row for row in rows)
                file.flush()
                os.fsync(file.fileno())

    def merge(self, count: int) -> None:
        files, places = self.places(count)
        if missing := int((places[:, 0] < 0).sum()):
            raise ConceptError(f"{missing:,} rows aren't in {self._parts}. All workers must share that folder.")
        with replacing(self.output) as draft, draft.open("wb") as merged, ExitStack() as stack:
            parts = [stack.enter_context(path.open("rb")) for path in files]
            for number, offset in places:
                parts[number].seek(offset)
                merged.write(parts[number].readline())
            merged.flush()
            os.fsync(merged.fileno())  # before the parts go

    def count_errors(self, count: int) -> int:
        """The bad rows in the merged output, which must be whole."""
        rows = errors = 0
        with suppress(OSError, ValueError, LookupError, TypeError), self.output.open("rb") as file:
            for line in file:
                errors += json.loads(line)["generation_error"] is not None
                rows += 1
        if rows != count:
            raise ConceptError(f"{self.output} isn't this run's {count:,} rows. Move it away to run again.")
        return errors

    def tidy(self) -> None:
        for path in self._parts.glob(_PART):
            path.unlink(missing_ok=True)
        with suppress(OSError):
            self._parts.rmdir()

    def _read_record(self) -> dict[str, Any] | None:
        if not self._record.exists():
            return None
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = json.loads(self._record.read_bytes())
            if (record["format"], record["version"]) == (_FORMAT, _VERSION):
                return record
        raise ConceptError(f"{self._record} exists, and isn't a version {_VERSION} record of a run.")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ConceptError(f"Can't use {self._parts}: {error.strerror}. The same command resumes.") from error
