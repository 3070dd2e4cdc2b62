"""A run's files, written so that a crash at any moment loses no finished row.

`OUT.run.json` records the model, the options and the input. Each worker of each attempt appends `index<tab>row` lines
to a file of its own in `OUT.parts/`; a torn line is ignored. Once every row is there, they are merged into `OUT`.
"""

import json
import os
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ConceptError
from ..io.writing import remove_drafts, replacing, write_text
from .options import KEEP, REDO
from .source import OUTCOME, as_valid_line

_FORMAT, _VERSION = "frh-run", 1
_PART = "*.part"
# What decides a row's tokens, but comes with the release and not from the user. A record without a key has this value.
_METHOD = {"rule_revision": 1, "continues_replies": False, "rows_keep_bans": False, "trims_prompts": False}
_PROMPTING = {"continues_replies", "trims_prompts"}  # these change unguided rows too
_MIXED = "earlier_methods"


class Journal:
    """Whoever writes through it must own the output."""

    def __init__(self, output: str | os.PathLike[str]) -> None:
        self.output = Path(output)
        self._record, self._parts = Path(f"{self.output}.run.json"), Path(f"{self.output}.parts")
        self._own = self._parts / f"{uuid.uuid4().hex}.part"
        if self._read_record() is None and self._is_begun:
            raise ConceptError(f"{self.output} exists, and has no {self._record.name} to show that it is a run's.")

    @property
    def is_merged(self) -> bool:
        return self.output.exists() and (not self.output.is_file() or self.output.stat().st_size > 0)

    @property
    def _is_begun(self) -> bool:
        return self.is_merged or any(self._parts.glob(_PART))

    def begin(self, settings: dict[str, Any], method: dict[str, Any], on_rule_change: str | None) -> None:
        """Record the settings or, if there are rows already, check that they were made with the same."""
        record = {"format": _FORMAT, "version": _VERSION, **settings, **method}
        earlier = self.check(settings) if self._is_begun else None
        with self._guard():
            remove_drafts(self.output)
            remove_drafts(self._record)
        if earlier is not None:
            if self.is_merged:
                if on_rule_change == REDO and (_method(earlier) != _method(method) or _MIXED in earlier):
                    raise ConceptError(f"{self.output} is finished, and is never replaced. Choose another output.")
                return
            was, mixed = _method(earlier), earlier.get(_MIXED, [])
            if was == _method(method) and not (mixed and on_rule_change == REDO):
                return
            done = int((self.places(settings["rows"])[1][:, 0] >= 0).sum())
            if on_rule_change == REDO or not done:
                self.tidy()  # first, so that no old row is ever under the new record
            elif done == settings["rows"] or not (settings["strength"] or method.keys() & _PROMPTING):
                return  # the rule has nothing more to write
            elif on_rule_change == KEEP:
                record[_MIXED] = [*mixed, was]
            else:
                raise ConceptError(
                    f"{self.output} was begun by a release that wrote other tokens under the rule "
                    f"{settings['rule']!r}, and {done:,} of its {settings['rows']:,} rows are done. Add "
                    f"--on-rule-change {KEEP} to keep them beside rows of this release, or --on-rule-change {REDO} to "
                    f"write them again. In Python, pass on_rule_change={KEEP!r} or {REDO!r}."
                )
        write_text(self._record, json.dumps(record, indent=1) + "\n")

    def check(self, settings: dict[str, Any]) -> dict[str, Any]:
        """The record, if it has these settings."""
        if (record := self._read_record()) is None:
            raise ConceptError(f"{self._record} is missing. All workers must share its folder.")
        now = dict.fromkeys(record.keys() - {"format", "version", _MIXED, *_METHOD}) | json.loads(json.dumps(settings))
        changes = [f"{k} was {record.get(k)!r} and is now {v!r}" for k, v in now.items() if record.get(k) != v]
        if changes:
            subject = "another input" if record.get("input_hash") != now["input_hash"] else "other settings"
            older = " An earlier release may have read the same file differently." * (subject == "another input")
            raise ConceptError(
                f"{self.output} was begun with {subject}: {'; '.join(changes)}.{older} Choose another output."
            )
        return record

    def forget_if_empty(self) -> None:
        if not self._is_begun:
            self._record.unlink(missing_ok=True)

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
                row = json.loads(line := parts[number].readline())
                merged.write(line if OUTCOME in row else as_valid_line(row | {OUTCOME: None}))  # an earlier release's
            merged.flush()
            os.fsync(merged.fileno())  # before the parts go

    def tally(self, count: int) -> tuple[int, Counter[str | None]]:
        """The bad rows in the merged output, which must be whole, and the rows with each outcome."""
        rows, errors, outcomes = 0, 0, Counter[str | None]()
        with suppress(OSError, ValueError, LookupError, TypeError), self.output.open("rb") as file:
            for row in map(json.loads, file):
                errors += row["generation_error"] is not None
                outcomes[row.get(OUTCOME)] += 1
                rows += 1
        if rows != count:
            raise ConceptError(f"{self.output} isn't this run's {count:,} rows. Move it away to run again.")
        return errors, outcomes

    def tidy(self) -> None:
        with self._guard():
            for path in self._parts.glob(_PART):
                path.unlink(missing_ok=True)
        with suppress(OSError):
            self._parts.rmdir()

    def _read_record(self) -> dict[str, Any] | None:
        if not self._record.exists():
            return None
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            record = json.loads(self._record.read_bytes())
            if (record["format"], record["version"]) == (_FORMAT, _VERSION) and isinstance(
                record.get(_MIXED, []), list
            ):
                return record
        raise ConceptError(f"{self._record} exists, and isn't a version {_VERSION} record of a run.")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ConceptError(f"Can't use {self._parts}: {error.strerror}. The same command resumes.") from error


def _method(record: dict[str, Any]) -> dict[str, Any]:
    return {name: record.get(name, default) for name, default in _METHOD.items()}
