"""A policy as one model's concept."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ..errors import ConceptError
from ..lexicon.descriptions import DESCRIPTION, as_tone
from ..policy.schema import ONLY, Avoid, Policy, Source, Topic, Toward, check_topics
from .builder import Builder
from .concept import Concept, layered, total
from .handling import REPORT, Handling

Rule = Topic | Avoid | Toward | tuple[str, ...]  # the last are the required words
Describe = Callable[[Iterable[str]], str]  # says what some texts share

# The order of a concept's terms, which decides its name and its hash. Of one kind, the wanted ones come first.
_KINDS = ("words", "pattern"), ("description", "tone"), ("require",), ("examples",), ("concept", "saved")


def rules_of(policy: Policy) -> list[Rule]:
    sourced: list[Rule] = [*policy.toward, *policy.avoid, *([policy.require] if policy.require else [])]
    return [*policy.only, *sorted(sourced, key=_order)]


def concept_of(policy: Policy, build: Callable[[Rule], Concept]) -> Concept:
    check_topics(policy.only)  # of a sum, too
    return total(list(map(build, rules_of(policy))), policy.allow, policy.fallback or "")


def built(builder: Builder, rule: Rule, describe: Describe | None = None) -> Concept:
    """The concept of one rule."""
    if isinstance(rule, tuple):
        return builder.require(rule)
    if isinstance(rule, Topic):
        ((_, term),) = builder.from_description(rule.description).terms
        topic = replace(term, name=rule.description, kind=DESCRIPTION, label=" ".join(rule.description.split()))
        return Concept(builder.origin, [], only=[replace(topic, handling=_handling(rule, name=ONLY))])
    if isinstance(rule, Toward):
        if rule.examples and not describe:
            raise ConceptError("Steering toward what some examples share needs the model in this process.")
        said = describe(rule.examples) if rule.examples and describe else rule.tone and as_tone(rule.tone)
        return builder.from_description(said) if said else _source(builder, rule)
    concept = builder.from_patterns(rule.pattern) if rule.pattern else _source(builder, rule)
    if concept.only or any(weight < 0 for weight, _ in concept.terms if rule.saved):
        raise ConceptError(
            f"{rule.saved} already avoids something ({concept.name}), and --avoid would promote that. "
            f"To apply it as it is, use --concept {rule.saved}."
        )
    handling = _handling(rule, name=rule.name or rule.file or "", mask=rule.mask or "", allowed=rule.allow)
    handling = handling._replace(tool_calls=rule.tool_calls)
    return concept.with_terms([(-weight, replace(term, handling=handling)) for weight, term in concept.terms])


def with_actions(concept: Concept, reports: bool) -> Concept | None:
    """The part of it that only reports, or else the rest. None if it has no such part."""
    if all(term.handling.action != REPORT for term in concept.rules):
        return None if reports else concept
    if concept.apart:
        parts = [own for layer in concept.apart if (own := with_actions(layer, reports))]
        return layered(*parts) if len(parts) > 1 else next(iter(parts), None)
    terms = [
        (weight, term) for weight, term in concept.terms if (weight < 0 and term.handling.action == REPORT) == reports
    ]
    only = [term for term in concept.only if (term.handling.action == REPORT) == reports]
    return concept.with_terms(terms, only) if terms or only else None


def for_calls(concept: Concept, is_answer: bool) -> Concept | None:
    """Its rules that cover a tool call's strings. All that it avoids covers a call which stands for the answer."""
    terms = [(weight, term) for weight, term in concept.terms if weight < 0 and (is_answer or term.handling.tool_calls)]
    return concept.with_terms(terms, ()) if terms else None


def _source(builder: Builder, rule: Source) -> Concept:
    if rule.words:
        return builder.from_words(rule.words)
    if rule.description:
        return builder.from_description(rule.description)
    return builder.load(rule.saved, rule.family) if rule.saved else builder.concept(rule.concept or "", rule.family)


def _handling(rule: Topic | Avoid, name: str, mask: str = "", allowed: Sequence[str] = ()) -> Handling:
    fallback, lessons = rule.fallback or "", (rule.examples, rule.counterexamples)
    return Handling(name, rule.action, mask, fallback, rule.threshold, tuple(allowed), *lessons)


def _order(rule: Rule) -> tuple[int, bool, int]:
    key = rule.source if isinstance(rule, Source) else "require"
    kind = next(number for number, keys in enumerate(_KINDS) if key in keys)
    return kind, isinstance(rule, Avoid), key in ("pattern", "tone")
