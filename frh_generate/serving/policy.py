"""The guidance of a request: the server's own, and on top of it the request's."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from ..backends.vllm.options import check_expression, check_saved, check_weights, check_words
from ..backends.vllm.saved import saved_files
from ..checks.base import Passage
from ..checks.patterns import Patterns, clean_patterns
from ..concepts.concept import Concept, layered
from ..concepts.parts import Part, combined
from ..errors import ConceptError
from ..lexicon.expression import check_avoided
from ..space import builder_of
from ..steering.checking import check
from ..steering.guidance import Guidance
from ..steering.guide import Guide
from .models import Served
from .options import MAX_TERMS
from .protocol import GuidanceParams

_CACHED = 128  # parts of concepts, each with its subject's calibration
_ONE_EACH = "concept", "avoid", "description", "avoid_description", "tone", "saved"
_LISTS = "words", "avoid_words", "require", "avoid_patterns"
_AGAINST = "The request's guidance goes against the server's own, which no request can lift."


class Policy:
    """`fixed` is the server's concept, which has its strength in its weights."""

    def __init__(self, served: Served, fixed: Concept | None, hint: bool | str, fallback: str | None) -> None:
        self._served, self.fixed, self._hint, self._fallback = served, fixed, hint, fallback
        self.avoids = bool(fixed and any(weight < 0 for weight, _ in fixed.terms))
        self._saved = {name: served.space.load(path) for name, path in saved_files().items()}
        self._part = lru_cache(_CACHED)(self._build)
        self._fixed_guide = self._compile(fixed, fallback)

    def own(self, params: GuidanceParams) -> Concept | None:
        """The concept that a request adds."""
        parts = [Part(key, entry) for key in _ONE_EACH for entry in getattr(params, key)]
        parts += [Part(key, tuple(entries)) for key in _LISTS if (entries := getattr(params, key))]
        if not parts:
            if keys := sorted(params.model_fields_set & {"allow", "strength"}):
                raise ConceptError(f"frh.{keys[0]} applies only to the request's own guidance, and it has none.")
            return None
        concept = combined(list(map(self._part, parts)), check_words(params.allow) if params.allow else ())
        if len(concept.terms) > MAX_TERMS:
            raise ConceptError(f"A request's guidance has at most {MAX_TERMS} terms, got {len(concept.terms)}.")
        check_weights(weight for weight, _ in concept.terms)
        return params.strength * concept if params.strength else None

    def guide(self, own: Concept | None, fallback: str | None) -> Guide:
        """No message names a term of the server's, which would show what it keeps out."""
        if own is None and fallback is None:
            return self._fixed_guide
        alone = self._compile(own, fallback or self._fallback, own)
        if self.fixed is None:
            return alone
        try:
            guide = self._compile(layered(self.fixed, own) if own else self.fixed, fallback or self._fallback, own)
        except ConceptError:
            raise ConceptError(_AGAINST) from None
        served = self._served
        if fallback and self.avoids and check(fallback, self.fixed, served.head, served.calibrator())[0].found:
            raise ConceptError(_AGAINST)
        return guide

    def _compile(self, concept: Concept | None, fallback: str | None, own: Concept | None = None) -> Guide:
        """A hint of the server's own says nothing of what the request adds. No request's subject is kept on disk."""
        served, hint = self._served, f"{self._hint} {own.hint}" if own and isinstance(self._hint, str) else self._hint
        guidance = Guidance([concept], served.setting.k, "balanced", 1, hint, fallback)
        return guidance.guides(served.head, served.calibrator(keeps=own is None))[concept]

    def _build(self, part: Part) -> Concept:
        try:
            if part.key == "saved":
                return self._saved[check_saved(part.value)]
            return Part(part.key, _LIMITS.get(part.key, str)(part.value)).build(builder_of(self._served.space))
        except ConceptError as error:
            raise ConceptError(f"frh.{part.key}: {error}") from None


def _tried(patterns: Iterable[str]) -> list[str]:
    """Refuse at once a pattern that backtracks without end, on the runs of characters that usually show it."""
    for pattern in (cleaned := clean_patterns(patterns)):
        runs = (unit * 200 + "\0" for unit in ("ab ", "1", " ", *sorted(set(filter(str.isalnum, pattern)))[:12]))
        Patterns([pattern]).scan(Passage("".join(runs), is_final=False), 0)
    return cleaned


# What a request may ask for, where that is less than the library takes.
_LIMITS: dict[str, Callable[[Any], Any]] = {
    "concept": check_expression,
    "avoid": lambda expression: check_avoided(check_expression(expression)),
    "avoid_patterns": _tried,
    **dict.fromkeys(("words", "avoid_words", "require"), check_words),
}
