"""The checks of a run's own options, apart from torch so that the command line can apply them at once."""

import os

from ..errors import ConceptError
from ..io.paths import BINARY_SUFFIXES, DELIMITED_SUFFIXES, UNREAD

KEEP, REDO = RULE_CHANGES = ("keep", "redo")


def check_rule_change(choice: object) -> None:
    if choice is not None and choice not in RULE_CHANGES:
        raise ConceptError(f"on_rule_change must be {KEEP!r} or {REDO!r}, got {choice!r}.")


def check_output_name(output: str | os.PathLike[str]) -> None:
    """A run that is begun keeps its name."""
    name = os.fspath(output)
    others = (*DELIMITED_SUFFIXES, *BINARY_SUFFIXES, *UNREAD, ".json", ".gz", ".html")
    if name.lower().endswith(others) and not os.path.exists(f"{name}.run.json"):
        raise ConceptError(
            f"A run writes JSON Lines, which {name} would pass off as another format. End the name in .jsonl. "
            "pandas.read_json(name, lines=True) reads the result, and can save it in any other."
        )
