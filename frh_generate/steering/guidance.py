"""A guide and its options, checked."""

import warnings
from collections.abc import Sequence

from ..concepts.concept import Concept, check_concept
from ..concepts.hints import PATTERNS, REQUIRED
from ..errors import ConceptError, whole_number
from .balanced.rule import Balanced
from .bans import check_descriptions
from .fallback import Fallback
from .hinting import Hint
from .needs import check_required, lacking
from .options import MAX_K, RULE_NAMES, check_fallback, check_hint, check_strength
from .paper import Authors, Paper
from .rule import OwnRule, Rule
from .writer import Setting, Writer

_ASKED = 512  # tokens at the end of a prompt that are searched for the required words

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
        text = check_fallback(fallback, rule)
        self.fallback = Fallback.of(text, self._guides, self.strength) if text and self.first else None
        for weight, term in (pair for concept in self._guides for pair in concept.terms):
            if term.kind == PATTERNS and weight > 0:
                raise ConceptError("A pattern can only be avoided. Write -space.from_patterns([...]).")
            if term.kind == PATTERNS and rule in ("paper", "authors"):
                raise ConceptError(f"The rule {rule!r} bans nothing, so it can't avoid a pattern.")
        for concept in self._guides if self.strength else ():
            if concept.required and rule in ("paper", "authors"):
                raise ConceptError(f"The rule {rule!r} only reranks tokens, so it can't require a word.")
            check_required(concept, self.strength)
            if rule not in ("paper", "authors"):
                check_descriptions(concept)

    def warn_if_nothing_is_banned(self) -> None:
        avoids = any(weight < 0 for concept in self._guides for weight, _ in concept.terms)
        if avoids and self.strength and self.rule in ("paper", "authors"):
            advice = "It only reranks tokens, so avoided words can still appear. The default rule keeps them out."
            warnings.warn(f"The rule {self.rule!r} bans nothing. {advice}", stacklevel=3)

    def hint_for(self, concept: Concept | None, prompt: Sequence[int]) -> Hint | None:
        """A prompt that names all the required words is their hint already."""
        if not (concept and self.hint and self.rule == "balanced"):
            return None
        vocabulary, terms = concept.origin.identity.vocabulary, list(concept.terms)
        if concept.required and not (self._own_hint or lacking(concept, vocabulary.tokens.text(*prompt[-_ASKED:]))):
            terms = [(weight, term) for weight, term in terms if term.kind != REQUIRED]
        return (self._own_hint or Hint.of(terms, vocabulary))._replace(leads=any(weight > 0 for weight, _ in terms))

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
