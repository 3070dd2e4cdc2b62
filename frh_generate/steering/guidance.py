"""A guide and its options, checked."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ..concepts.concept import Concept, check_concept, layers
from ..concepts.hints import PATTERNS, REQUIRED
from ..concepts.rules import with_actions
from ..concepts.term import Term
from ..errors import ConceptError, whole_number
from ..head.head import Head
from .balanced.rule import Balanced
from .bans import check_rules, subject_terms
from .checking import scopes_of, watcher
from .fallback import Fallback, fallbacks_of
from .guide import Guide
from .hinting import Hint
from .options import MAX_K, RERANKERS, RULE_NAMES, check_fallback, check_hint, check_strength
from .paper import Authors, Paper
from .required import check_required
from .rule import OwnRule, Rule
from .subjects.calibrator import Calibrator, Known
from .writer import Setting, Writer

Concepts = Concept | Sequence[Concept | None]


def refuse_own_rule(rule: object, job: str) -> None:
    if isinstance(rule, Rule):
        raise ConceptError(f"{job} records its rule by name, so it takes only {', '.join(map(repr, RULE_NAMES))}.")


class Guidance:
    """It never changes, so calls and threads can share it."""

    def __init__(
        self,
        guide: Concepts,
        k: int,
        rule: str | Rule,
        strength: float,
        hint: bool | str = True,
        fallback: str | None = None,
    ) -> None:
        self.per_prompt = isinstance(guide, Sequence) and not isinstance(guide, str)
        given = list(guide) if isinstance(guide, Sequence) and self.per_prompt else [guide]
        if not given:
            raise ConceptError("The list of concepts is empty. Give one concept, or one for each prompt.")
        self.concepts = [None if concept is None and self.per_prompt else check_concept(concept) for concept in given]
        self.first = next(filter(None, self.concepts), None)
        self.k = whole_number("k", k, 1, MAX_K)
        if isinstance(rule, type) and issubclass(rule, Rule):
            raise ConceptError(f"Pass an instance of the rule: rule={rule.__name__}().")
        self.strength = check_strength(strength, "balanced" if isinstance(rule, Rule) else rule)
        if isinstance(rule, Rule) and self.strength not in (0, 1):
            raise ConceptError(f"A rule of your own takes only strength 0 or 1, got {strength!r}.")
        self.rule, self.hint = rule, check_hint(hint, rule)
        self._own_hint = None
        if self.first and isinstance(self.hint, str):
            self._own_hint = Hint.written(self.hint, self.first.origin.identity.vocabulary)
        self._guides = [concept for concept in dict.fromkeys(self.concepts) if concept]
        self._fallback_text = text = check_fallback(fallback, rule)
        self.fallback = None
        if text and self.first:
            enforced = filter(None, (with_actions(concept, False) for concept in self._guides))
            self.fallback = Fallback.of(text, self.first.origin.identity.vocabulary, enforced, self.strength)
        for concept in self._guides:
            self._check(concept)

    def _check(self, concept: Concept) -> None:
        """Refuse what contradicts itself, or what the rule can't do."""
        only_reranks = self.rule in RERANKERS
        for weight in (weight for weight, term in concept.terms if term.kind == PATTERNS):
            if weight > 0:
                raise ConceptError("A pattern can only be avoided. Write -space.from_patterns([...]).")
            if only_reranks:
                raise ConceptError(f"The rule {self.rule!r} bans nothing, so it can't avoid a pattern.")
        if not self.strength:
            return
        if not only_reranks:
            if enforced := with_actions(concept, False):
                check_required(enforced, self.strength)
            check_rules(concept)
        elif concept.required or concept.has_handling:
            job = "require a word" if concept.required else "keep a policy"
            raise ConceptError(f"The rule {self.rule!r} only reranks tokens, so it can't {job}.")

    def warn_if_nothing_is_banned(self) -> None:
        """A contrast, such as `woman - man`, is what these rules are for."""
        avoids = any(max((weight for weight, _ in concept.terms), default=0) < 0 for concept in self._guides)
        if avoids and self.strength and self.rule in RERANKERS:
            advice = "It only reranks tokens, so avoided words can still appear. The default rule keeps them out."
            warnings.warn(f"The rule {self.rule!r} bans nothing. {advice}", stacklevel=3)

    def guides(self, head: Head, calibrator: Calibrator) -> dict[Concept | None, Guide]:
        """Each concept's. All the subjects that are new to the model are calibrated in the same passes."""
        concepts = self._guides if self.strength else []
        if self.rule in RERANKERS:
            return defaultdict(Guide, {concept: Guide(concept) for concept in concepts})
        parts = [layer for concept in concepts for layer in layers(concept)]
        terms = {term: layer.origin for layer in parts for term in subject_terms(layer, self.strength)}
        known = calibrator.subjects(terms)
        return defaultdict(Guide, {concept: self._guide(concept, head, known, calibrator) for concept in concepts})

    def _guide(self, whole: Concept, head: Head, known: Known, calibrator: Calibrator) -> Guide:
        concept, watched = (with_actions(whole, reports) for reports in (False, True))
        watch = watcher(watched, head, calibrator) if watched else None
        if concept is None:
            return Guide(watch=watch)
        unrequired = [(weight, term) for weight, term in concept.terms if term.kind != REQUIRED or self._own_hint]
        hint, short_hint = self._hint(concept.terms, head), self._hint(unrequired, head)
        guide = Guide.of(concept, head, self.strength, known)
        usual, fallbacks = fallbacks_of(concept, self.strength)
        return replace(
            guide,
            hint=hint,
            short_hint=short_hint,
            scopes=scopes_of(concept, calibrator, self._fallback_text),
            fallback=self.fallback or usual,
            fallbacks=fallbacks,
            watch=watch,
        )

    def _hint(self, terms: Sequence[tuple[float, Term]], head: Head) -> Hint | None:
        if not (self.hint and self.rule == "balanced"):
            return None
        hint = self._own_hint or Hint.of(terms, head.vocabulary)
        return hint._replace(leads=any(weight > 0 for weight, _ in terms))

    def writer(self, setting: Setting) -> Writer:
        if self.k > setting.width:
            raise ConceptError(f"k is {self.k}, but the model has only {setting.width} tokens.")
        if isinstance(self.rule, Rule):
            return OwnRule(self.rule, setting)
        if self.rule == "balanced":
            return Balanced(setting)
        return Paper(setting) if self.rule == "paper" else Authors(setting)

    def for_rows(self, rows: int, copies: int | None) -> list[Concept | None]:
        """The concept of each row, where each prompt has become `copies` rows (None if that is unknown)."""
        count = len(self.concepts)
        if self.per_prompt and (rows % count if copies is None else rows != count * copies):
            raise ConceptError(
                f"Got a list of {count} concepts for {rows // (copies or 1)} prompts. Give one for each prompt, or a "
                "single concept. A pipeline splits its prompts over calls, so it needs a single concept."
            )
        return [concept for concept in self.concepts for _ in range(rows // count)]
