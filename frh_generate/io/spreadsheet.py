"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable


def csv_text(rows: Iterable[Iterable[str | float]]) -> str:
    """With the byte-order mark that Excel needs, and an apostrophe before a text that it would take for a formula.

    Texts are quoted and numbers aren't, so a negative number stays a number.
    """
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_guarded, row) for row in rows)
    return "\ufeff" + text.getvalue()


def _guarded(cell: str | float) -> str | float:
    if not isinstance(cell, str):
        return round(cell, 6)
    return f"'{cell}" if re.match(r"\s*[=+@-]", cell) else cell
