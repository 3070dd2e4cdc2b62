"""Reading a saved audit of any version."""

import json
import os
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter, ValidationError

from ..errors import ConceptError
from .result import FORMAT, VERSION, Audit

# In a tuple, a dataclass takes our settings.
_AUDIT = TypeAdapter(tuple[Audit], config=ConfigDict(allow_inf_nan=False))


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
        (audit,) = _AUDIT.validate_python([record])
    except ValidationError as error:
        first = error.errors()[0]
        raise ConceptError(f"{path} is damaged at {'.'.join(map(str, first['loc'][1:]))}: {first['msg']}.") from None
    columns = [column for column in (audit.groups, audit.scores, audit.templates, audit.fillers) if column is not None]
    count = len(audit.prompts)
    if not count or any(len(c) != count for c in columns) or {t.prompt for t in audit.texts} != set(range(count)):
        raise ConceptError(f"{path} is damaged: its texts, labels and scores don't match its {count} prompts.")
    return audit
