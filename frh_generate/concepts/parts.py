"""The one way to a concept from the command's flags, a request's object or vLLM's arguments."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..errors import ConceptError
from ..lexicon.descriptions import as_tone
from .builder import Builder
from .concept import Concept


class Part(NamedTuple):
    """One flag or key, with one value: a text, a path, or a tuple of words or patterns."""

    key: str
    value: Any

    def build(self, builder: Builder, family: bool = True) -> Concept:
        key, value = self
        builders = {
            "concept": lambda: builder.concept(value, family),
            "avoid": lambda: -builder.concept(value, family),
            "saved": lambda: builder.load(value, family),
            "avoid_saved": lambda: _avoiding(builder.load(value, family), value),
            "description": lambda: builder.from_description(value),
            "avoid_description": lambda: -builder.from_description(value),
            "tone": lambda: builder.from_description(as_tone(value)),
            "words": lambda: builder.from_words(value),
            "avoid_words": lambda: -builder.from_words(value),
            "avoid_patterns": lambda: -builder.from_patterns(value),
            "require": lambda: builder.require(value),
        }
        return builders[key]()


def combined(concepts: Sequence[Concept], allowed: Iterable[str] = ()) -> Concept:
    """Their sum, taken at once, since some of them alone may cancel out."""
    first = concepts[0].allowing(allowed) if allowed else concepts[0]
    everything = [first, *concepts[1:]]
    terms = [term for concept in everything for term in concept.terms]
    return Concept(first.origin, terms, [word for concept in everything for word in concept.allowed])


def _avoiding(saved: Concept, path: str) -> Concept:
    if any(weight < 0 for weight, _ in saved.terms):
        raise ConceptError(
            f"{path} already avoids something ({saved.name}), and --avoid would promote that. "
            f"To apply it as it is, use --concept {path}."
        )
    return -saved
