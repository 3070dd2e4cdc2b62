"""Checks on the parts of transformers that aren't public. If one has changed, we stop: we never guess."""

import inspect
from collections.abc import Callable
from typing import Any

import transformers

from ...errors import ConceptError

TESTED = "5.17 to 5.27"


def require(holds: object, assumption: str) -> None:
    if not holds:
        raise ConceptError(
            f"Guidance can't run on transformers {transformers.__version__}, in which {assumption}. "
            f"Upgrade frh-generate, or install a transformers from {TESTED}."
        )


def member(owner: object, name: str) -> Any:
    require(hasattr(owner, name), f"{type(owner).__name__} has no {name}")
    return getattr(owner, name)


def require_parameters(function: Callable[..., Any], *names: str) -> None:
    """A function that takes **kwargs would swallow an argument under its old name."""
    missing = [name for name in names if name not in inspect.signature(function).parameters]
    require(not missing, f"{function.__qualname__} doesn't take {', '.join(missing)}")
