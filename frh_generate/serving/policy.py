"""The guidance of a request: the server's own, and on top of it the request's."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache, reduce

from pydantic import ValidationError

from ..backends.vllm.options import check_expression, check_saved, check_weights, check_words
from ..backends.vllm.saved import saved_files
from ..checks.base import Passage
from ..checks.patterns import Patterns
from ..concepts.concept import Concept, layered
from ..concepts.rules import Rule, built, concept_of, for_calls, rules_of, with_actions
from ..concepts.term import Term
from ..errors import ConceptError
from ..policy import schema
from ..policy.flags import policy_of
from ..policy.reading import first_mistake
from ..space import builder_of
from ..steering.checking import Found, check, watcher
from ..steering.conversations import Given
from ..steering.guidance import Guidance
from ..steering.guide import Guide
from .models import Served
from .options import MAX_ENTRIES, MAX_OWN_LESSONS, MAX_PATTERN, MAX_TERMS
from .protocol import GuidanceParams

_CACHED = 128  # rules, each with its subject's calibration
_ONE_EACH = "only", "concept", "avoid", "description", "avoid_description", "tone", "saved"
_WORDS = "words", "avoid_words", "require", "allow"
_AGAINST = "The request's guidance goes against the server's own, which no request can lift."


class Own(str):
    """The name of a request's own rule, which is no rule of the server's even if it is spelt the same."""


class Policy:
    """`rules` is the server's concept, which has its strength in its weights. It is `fixed`, unless it only reports."""

    def __init__(
        self, served: Served, rules: Concept | None, hint: bool | str, fallback: str | None, only_reports: bool = False
    ) -> None:
        self._served, self.rules, self._hint, self._fallback = served, rules, hint, fallback
        self.fixed = with_actions(rules, False) if rules and not only_reports else None
        self.avoids = bool(self.fixed and self.fixed.rules)
        self._saved = {name: served.space.load(path) for name, path in saved_files().items()}
        self._concept = lru_cache(_CACHED)(self._build)
        guide = self._compile(rules, fallback)  # which refuses now what it would refuse once switched on
        if rules and only_reports:
            guide = Guide(watch=watcher(rules, served.head, served.calibrator(keeps=True)))
        self._fixed_guide = guide

    def own(self, params: GuidanceParams) -> Concept | None:
        """The concept that a request adds."""
        flags = [(key, entry) for key in _ONE_EACH for entry in getattr(params, key)]
        flags += [(key, entries) for key in (*_WORDS, "avoid_patterns") if (entries := getattr(params, key))]
        parts = [self._part(*flag) for flag in ([("policy", params.policy)] if params.policy else []) + flags]
        if (policy := sum(parts, schema.Policy())).is_empty:
            if keys := sorted(params.model_fields_set & {"allow", "strength"}) + ["policy"] * bool(params.policy):
                raise ConceptError(f"frh.{keys[0]} applies only to the request's own guidance, and it has none.")
            return None
        _check_size(len(rules_of(policy)))
        if sum(len(own.examples + own.counterexamples) for own in (*policy.only, *policy.avoid)) > MAX_OWN_LESSONS:
            raise ConceptError(f"A request's policy has at most {MAX_OWN_LESSONS} examples and counterexamples.")
        concept = concept_of(policy, self._concept)
        _check_size(len(concept.terms))
        check_weights(weight for weight, _ in concept.terms)
        return params.strength * concept if params.strength else None

    def guide(self, own: Concept | None, fallback: str | None) -> Guide:
        """No message names a term of the server's, which would show what it keeps out."""
        if own is None and fallback is None:
            return self._fixed_guide
        return _watched(self._enforcing(own, fallback), self._fixed_guide.watch)

    def for_calls(self, own: Concept | None, fallback: str | None, is_answer: bool) -> Guide:
        """The rules that cover a tool call's strings. A request's have been found to agree with the server's."""
        parts = [part for concept in (self.fixed, own) if concept and (part := for_calls(concept, is_answer))]
        guide = self._compile(reduce(layered, parts) if parts else None, fallback or self._fallback, own)
        watched = self.rules and for_calls(self.rules, is_answer)
        watched = watched and (with_actions(watched, True) if self.fixed else watched)
        served = self._served
        return _watched(guide, watcher(watched, served.head, served.calibrator(keeps=True)) if watched else None)

    def _enforcing(self, own: Concept | None, fallback: str | None) -> Guide:
        alone = self._compile(own, fallback or self._fallback, own)
        if self.fixed is None:
            return alone
        try:
            guide = self._compile(layered(self.fixed, own) if own else self.fixed, fallback or self._fallback, own)
        except ConceptError:
            raise ConceptError(_AGAINST) from None
        served, handlings = self._served, [term.handling for term in own.rules] if own else []
        said = [fallback, own and own.fallback, *(text for one in handlings for text in (one.fallback, one.mask))]
        avoided = [(weight, term) for weight, term in self.fixed.terms if weight < 0]
        texts = list(filter(None, said)) if avoided else []
        if texts and not all(check(texts, self.fixed.with_terms(avoided, ()), served.head, served.calibrator())):
            raise ConceptError(_AGAINST)
        return guide

    def _compile(self, concept: Concept | None, fallback: str | None, own: Concept | None = None) -> Guide:
        """A hint of the server's own says nothing of what the request adds. No request's subject is kept on disk."""
        served, hint = self._served, f"{self._hint} {own.hint}" if own and isinstance(self._hint, str) else self._hint
        guidance = Guidance([concept], served.setting.k, "balanced", 1, hint, fallback)
        return guidance.guides(served.head, served.calibrator(keeps=own is None))[concept]

    def _part(self, key: str, value: object) -> schema.Policy:
        """With no folder, it can name no file."""
        languages = builder_of(self._served.space).origin.languages
        try:
            if key == "policy":
                policy = schema.Policy.model_validate(value, context={"languages": languages})
            else:
                policy = policy_of(key, check_words(value) if key in _WORDS else value, languages)
            _check_limits(policy)
        except ValidationError as error:
            place, cause = first_mistake(error)
            raise ConceptError(f"{'.'.join(map(str, ['frh.policy', *place])):.100}: {cause}") from None
        except ConceptError as error:
            raise ConceptError(f"frh.{key}: {error}") from None
        return policy

    def _build(self, rule: Rule) -> Concept:
        saved = rule.saved if isinstance(rule, schema.Toward) else None
        concept = self._saved[saved] if saved else built(builder_of(self._served.space), rule)
        return concept.with_terms([(weight, _owned(term)) for weight, term in concept.terms], map(_owned, concept.only))


def _watched(guide: Guide, watch: Callable[[Given], tuple[Found, ...]] | None) -> Guide:
    if watch and (other := guide.watch):
        return replace(guide, watch=lambda reply: watch(reply) + other(reply))
    return replace(guide, watch=guide.watch or watch)


def _owned(term: Term) -> Term:
    return replace(term, handling=term.handling._replace(name=Own(term.rule)))


def _check_size(count: int) -> None:
    if count > MAX_TERMS:
        raise ConceptError(f"A request's guidance has at most {MAX_TERMS} terms, got {count}.")


def _check_limits(policy: schema.Policy) -> None:
    """What a request may ask for, where that is less than the library takes."""
    _check_size(len(rules_of(policy)))
    lists = [policy.require, policy.allow, *(rule.allow for rule in policy.avoid)]
    for rule in (*policy.avoid, *policy.toward):
        lists.append(rule.words)
        if rule.concept:
            check_expression(rule.concept)
        if rule.saved and isinstance(rule, schema.Avoid):
            raise ConceptError("One of the server's saved concepts is used as it is. Name it under frh.saved.")
        if rule.saved:
            check_saved(rule.saved)
    for words in filter(None, lists):
        check_words(words)
    patterns = [pattern for rule in policy.avoid for pattern in rule.pattern]
    if len(patterns) > MAX_ENTRIES or any(len(pattern) > MAX_PATTERN for pattern in patterns):
        raise ConceptError(f"A request has at most {MAX_ENTRIES} patterns, of up to {MAX_PATTERN} characters.")
    _try(patterns)


def _try(patterns: Iterable[str]) -> None:
    """Refuse at once a pattern that backtracks without end, on the runs of characters that usually show it."""
    for pattern in patterns:
        runs = (unit * 200 + "\0" for unit in ("ab ", "1", " ", *sorted(set(filter(str.isalnum, pattern)))[:12]))
        Patterns([pattern]).scan(Passage("".join(runs), is_final=False), 0)
