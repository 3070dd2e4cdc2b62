"""Steer and read a language model by concept, with no training."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import ConceptError

if TYPE_CHECKING:
    from .aspects.discovery import find_aspects
    from .auditing.study import audit
    from .concepts.concept import Concept
    from .concepts.space import ConceptSpace
    from .decoding.guided import guided
    from .decoding.processor import ConceptGuidedLogitsProcessor
    from .decoding.strategy import ConceptGuidedDecoding
    from .jobs.runner import run
    from .models.families import lookahead_path

__all__ = [
    "Concept",
    "ConceptError",
    "ConceptGuidedDecoding",
    "ConceptGuidedLogitsProcessor",
    "ConceptSpace",
    "audit",
    "find_aspects",
    "guided",
    "lookahead_path",
    "run",
]

# Imported on first use, so that `frh --help` and `frh concepts` don't wait for torch.
_HOMES = {
    "Concept": ".concepts.concept",
    "ConceptGuidedDecoding": ".decoding.strategy",
    "ConceptGuidedLogitsProcessor": ".decoding.processor",
    "ConceptSpace": ".concepts.space",
    "audit": ".auditing.study",
    "find_aspects": ".aspects.discovery",
    "guided": ".decoding.guided",
    "lookahead_path": ".models.families",
    "run": ".jobs.runner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
