"""Steer and read a language model by concept, with no training."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import ConceptError

if TYPE_CHECKING:
    from .aspects.discovery import find_aspects
    from .auditing.stored import load_audit
    from .auditing.study import audit
    from .backends.hf.entry.guided import guided
    from .backends.hf.entry.processor import ConceptGuidedLogitsProcessor
    from .backends.hf.entry.strategy import ConceptGuidedDecoding
    from .backends.hf.lanes.choice import lookahead_path
    from .concepts.concept import Concept
    from .jobs.runner import run
    from .space import ConceptSpace
    from .steering.rule import Rule

__version__ = "0.2.0"

__all__ = [
    "Concept",
    "ConceptError",
    "ConceptGuidedDecoding",
    "ConceptGuidedLogitsProcessor",
    "ConceptSpace",
    "Rule",
    "audit",
    "find_aspects",
    "guided",
    "load_audit",
    "lookahead_path",
    "run",
]

# Imported on first use, so that `frh --help` and `frh concepts` don't wait for torch.
_HOMES = {
    "Concept": ".concepts.concept",
    "ConceptGuidedDecoding": ".backends.hf.entry.strategy",
    "ConceptGuidedLogitsProcessor": ".backends.hf.entry.processor",
    "ConceptSpace": ".space",
    "Rule": ".steering.rule",
    "audit": ".auditing.study",
    "find_aspects": ".aspects.discovery",
    "guided": ".backends.hf.entry.guided",
    "load_audit": ".auditing.stored",
    "lookahead_path": ".backends.hf.lanes.choice",
    "run": ".jobs.runner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
