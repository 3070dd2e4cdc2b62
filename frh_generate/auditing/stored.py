"""Reading a saved audit of any version."""

import json
import math
import os
from contextlib import suppress
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from ..errors import ConceptError
from .result import FORMAT, VERSION, Audit

_fields = cache(get_type_hints)


def load_audit(path: str | os.PathLike[str]) -> Audit:
    """The result that `save` or `frh audit` wrote. It needs no model."""
    try:
        record = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise ConceptError(f"Can't read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise ConceptError(f"{path} isn't an audit: it isn't whole JSON.") from error
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise ConceptError(f"{path} isn't an audit: its format isn't {FORMAT!r}.")
    if record.get("version") not in range(1, VERSION + 1):
        raise ConceptError(f"{path} has version {record.get('version')!r}, and this release reads 1 to {VERSION}.")
    try:
        audit: Audit = _typed(Audit, record)
    except TypeError as error:
        raise ConceptError(f"{path} is damaged: {error}.") from error
    columns = [column for column in (audit.groups, audit.scores, audit.templates, audit.fillers) if column is not None]
    count = len(audit.prompts)
    if not count or any(len(c) != count for c in columns) or {t.prompt for t in audit.texts} != set(range(count)):
        raise ConceptError(f"{path} is damaged: its texts, labels and scores don't match its {count} prompts.")
    return audit


def _typed(kind: Any, value: Any) -> Any:
    """A JSON value as an instance of an annotation, or a TypeError."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else _typed(parts[0], value)
    if is_dataclass(kind) and isinstance(kind, type) and isinstance(value, dict):
        return kind(**{name: _typed(part, value[name]) for name, part in _fields(kind).items() if name in value})
    if origin is list and isinstance(value, list):
        return [_typed(parts[0], item) for item in value]
    if origin is tuple and isinstance(value, list):
        with suppress(ValueError):
            return tuple(_typed(part, item) for part, item in zip(parts, value, strict=True))
    if origin is dict and isinstance(value, dict):
        return {name: _typed(parts[1], item) for name, item in value.items()}
    if kind is float and type(value) in (int, float) and -math.inf < value < math.inf:
        return value
    if kind is Any or (kind is not float and type(value) is kind):
        return value
    raise TypeError(f"it has {value!r:.40} in place of a {kind.__name__}")
