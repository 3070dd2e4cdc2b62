"""The checks of a run's own options, apart from torch so that the command line can apply them at once."""

from ..errors import ConceptError

KEEP, REDO = RULE_CHANGES = ("keep", "redo")


def check_rule_change(choice: object) -> None:
    if choice is not None and choice not in RULE_CHANGES:
        raise ConceptError(f"on_rule_change must be {KEEP!r} or {REDO!r}, got {choice!r}.")
