"""The short way to write a policy's rules, which the command's flags and a request's `frh` object share."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError

from ..errors import ConceptError
from .reading import first_mistake
from .schema import Policy

_RULES = {  # for each flag, the policy's key and the rule's
    "only": ("only", "description"),
    "avoid": ("avoid", "concept"),
    "avoid_description": ("avoid", "description"),
    "avoid_words": ("avoid", "words"),
    "avoid_patterns": ("avoid", "pattern"),
    "avoid_saved": ("avoid", "saved"),
    **{key: ("toward", key) for key in ("concept", "description", "tone", "words", "examples", "saved")},
}


def policy_of(flag: str, value: Any, languages: Sequence[str], family: bool = True) -> Policy:
    """That of one flag with one value. Policies add up."""
    if flag in _RULES:
        key, source = _RULES[flag]
        flag, value = key, [{source: value} | ({} if family or key == "only" else {"family": False})]
    try:
        return Policy.model_validate({flag: value}, context={"languages": languages})
    except ValidationError as error:
        raise ConceptError(first_mistake(error)[1]) from None
