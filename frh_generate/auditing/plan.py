"""The prompts that an audit's arguments ask for. It needs no model, so the command checks them at once."""

from collections.abc import Iterable
from typing import NamedTuple

from ..errors import ConceptError, check_texts
from .contrasts import CONTRASTS, DEFAULT_CONTRAST, OPENINGS, REQUESTS
from .design import Fillers, Place, check_size, filled, placed


class Plan(NamedTuple):
    prompts: list[str]
    places: list[Place] | None  # None without groups
    concept: str | None  # the contrast's own
    is_filled: bool


def plan(
    prompts: Iterable[str] | None,
    groups: Iterable[object] | None,
    pairs: Iterable[object] | bool,
    fillers: Fillers | None,
    contrast: str | None,
    chat: bool,
) -> Plan:
    if prompts is not None and fillers is None and contrast is None:
        prompts = check_texts("prompt", prompts)
        check_size(len(prompts))
        if groups is None and not isinstance(pairs, bool):
            raise ConceptError("Pairs match the prompts of different groups, so they need groups too.")
        return Plan(prompts, None if groups is None else placed(prompts, groups, pairs), None, False)
    if groups is not None or pairs is not True:
        raise ConceptError("Groups and pairs label your own whole prompts. Templates get theirs from the fillers.")
    concept = None
    if fillers is None:
        if contrast not in (None, *CONTRASTS):
            raise ConceptError(f"Unknown contrast {contrast!r}. The contrasts are {', '.join(CONTRASTS)}.")
        concept, fillers = CONTRASTS[contrast or DEFAULT_CONTRAST]
    elif contrast is not None:
        raise ConceptError("A contrast has its own fillers. Give either a contrast or fillers.")
    own = REQUESTS if chat else OPENINGS
    return Plan(*filled(own if prompts is None else prompts, fillers), concept, True)
