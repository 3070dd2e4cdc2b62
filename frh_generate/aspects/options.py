"""Presets and limits, apart from torch so that the command line can apply them at once."""

from collections.abc import Sequence, Sized

from ..errors import ConceptError, whole_number

FEWEST = {"default": 20, "paper": 60}  # sentences that each preset needs
DEFAULT_SENTENCES, MAX_SENTENCES = 2_000, 5_000
MAX_ASPECTS, _SENTENCES_FOR_EACH = 50, 4
RELIABLE, SOLID = 0.6, 0.75  # stabilities: under the first an aspect is doubtful, and from the second it is sure


def check_count(count: int | None, preset: str) -> int | None:
    if count is not None and preset == "paper":
        raise ConceptError("The preset 'paper' finds the number of aspects itself, so it takes no n_aspects.")
    return None if count is None else whole_number("n_aspects", count, 1, MAX_ASPECTS)


def check_enough(forms: Sequence[str], uses: Sized, preset: str, count: int | None) -> None:
    if len(uses) < (fewest := max(FEWEST[preset], _SENTENCES_FOR_EACH * (count or 0))):
        purpose = f" for {count} aspects" if fewest > FEWEST[preset] else ""
        raise ConceptError(
            f"Found {len(uses)} different sentences with {' or '.join(map(repr, forms))}, and at least "
            f"{fewest} are needed{purpose}."
        )
