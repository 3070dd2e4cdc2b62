"""The guidance of a request: the server's own, and on top of it the request's."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from ..backends.vllm.options import check_expression, check_saved, check_weights, check_words
from ..backends.vllm.saved import saved_files
from ..checks.base import Passage
from ..checks.patterns import Patterns
from ..concepts.concept import Concept, layered
from ..errors import ConceptError
from ..lexicon.descriptions import as_tone
from ..lexicon.expression import check_avoided
from ..steering.checking import check
from ..steering.guidance import Guidance
from .models import Served
from .options import MAX_TERMS
from .protocol import Wishes

_CACHED = 128  # parts of concepts, each with its subject's calibration
_AGAINST = "The request's guidance goes against the server's own, which no request can lift."


class Guides:
    """`fixed` is the server's concept, which has its strength in its weights."""

    def __init__(self, served: Served, fixed: Concept | None, hint: bool | str, fallback: str | None) -> None:
        self._served, self.fixed, self._hint, self._fallback = served, fixed, hint, fallback
        self.avoids = bool(fixed and any(weight < 0 for weight, _ in fixed.terms))
        self._saved = {name: served.space.load(path) for name, path in saved_files().items()}
        self._part = lru_cache(_CACHED)(self._build)
        self.guidance(None, None)

    def own(self, wishes: Wishes) -> Concept | None:
        """The concept that a request adds."""
        if not (parts := list(self._parts(wishes))):
            if keys := sorted(wishes.model_fields_set & {"allow", "strength"}):
                raise ConceptError(f"frh.{keys[0]} applies only to the request's own guidance, and it has none.")
            return None
        concept = sum(parts[1:], parts[0])
        if len(concept.terms) > MAX_TERMS:
            raise ConceptError(f"A request's guidance has at most {MAX_TERMS} terms, got {len(concept.terms)}.")
        check_weights(weight for weight, _ in concept.terms)
        concept = concept.allowing(check_words(wishes.allow)) if wishes.allow else concept
        return wishes.strength * concept if wishes.strength else None

    def guidance(self, own: Concept | None, fallback: str | None) -> Guidance:
        """No message names a term of the server's, which would show what it keeps out."""
        if own is None and fallback is None:
            return self._guidance(self.fixed, self._fallback)
        alone = self._guidance(own, fallback or self._fallback, own)
        if self.fixed is None:
            return alone
        try:
            guidance = self._guidance(layered(self.fixed, own) if own else self.fixed, fallback or self._fallback, own)
        except ConceptError:
            raise ConceptError(_AGAINST) from None
        if fallback and self.avoids and check(fallback, self.fixed, self._served.head, self._served.reader())[0].found:
            raise ConceptError(_AGAINST)
        return guidance

    def _guidance(self, concept: Concept | None, fallback: str | None, own: Concept | None = None) -> Guidance:
        """A hint of the server's own says nothing of what the request adds."""
        hint = f"{self._hint} {own.hint}" if own and isinstance(self._hint, str) else self._hint
        return Guidance([concept], self._served.setting.k, "balanced", 1, hint, fallback)

    def _parts(self, wishes: Wishes) -> Iterator[Concept]:
        for key in ("concept", "avoid", "description", "avoid_description", "tone", "saved"):
            yield from (self._part(key, entry) for entry in getattr(wishes, key))
        for key in ("words", "avoid_words", "require", "avoid_patterns"):
            if entries := getattr(wishes, key):
                yield self._part(key, tuple(entries))

    def _build(self, key: str, value: Any) -> Concept:
        space = self._served.space
        builders: dict[str, Callable[[], Concept]] = {
            "concept": lambda: space.concept(check_expression(value)),
            "avoid": lambda: -space.concept(check_avoided(check_expression(value))),
            "description": lambda: space.from_description(value),
            "avoid_description": lambda: -space.from_description(value),
            "tone": lambda: space.from_description(as_tone(value)),
            "saved": lambda: self._saved[check_saved(value)],
            "words": lambda: space.from_words(check_words(value)),
            "avoid_words": lambda: -space.from_words(check_words(value)),
            "require": lambda: space.require(check_words(value)),
            "avoid_patterns": lambda: _tried(-space.from_patterns(value)),
        }
        try:
            return builders[key]()
        except ConceptError as error:
            raise ConceptError(f"frh.{key}: {error}") from None


def _tried(concept: Concept) -> Concept:
    """Refuse at once a pattern that backtracks without end, on the runs of characters that usually show it."""
    for pattern in concept.terms[0][1].patterns:
        runs = (unit * 200 + "\0" for unit in ("ab ", "1", " ", *sorted(set(filter(str.isalnum, pattern)))[:12]))
        Patterns([pattern]).scan(Passage("".join(runs), is_final=False), 0)
    return concept
