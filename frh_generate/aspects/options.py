"""Presets and limits, apart from torch so that the command line can apply them at once."""

from collections.abc import Sequence, Sized

from ..errors import ConceptError

FEWEST = {"default": 20, "paper": 60}  # sentences that each preset needs
DEFAULT_SENTENCES, MAX_SENTENCES = 2_000, 5_000


def check_enough(forms: Sequence[str], uses: Sized, preset: str) -> None:
    if len(uses) < FEWEST[preset]:
        raise ConceptError(
            f"Found {len(uses)} different sentences with {' or '.join(map(repr, forms))}, and at least "
            f"{FEWEST[preset]} are needed."
        )
