"""One guided step, for both entry points: the options, a rule, and a lookahead."""

from collections.abc import Sequence

from torch import Tensor

from ..concepts.concept import Concept
from ..concepts.space import check_model
from ..errors import ConceptError, whole_number
from ..models.head import Model
from ..models.lookahead import Lookahead
from ..models.precision import current_precision, full_precision
from .options import MAX_K, check_strength
from .rules import RULES
from .rules.base import Decision, Rule

Guide = Concept | Sequence[Concept | None]


class Guidance:
    """A guide and its options, checked. It never changes, so calls and threads can share it."""

    def __init__(self, guide: Guide, k: int, rule: str, strength: float) -> None:
        self.per_prompt = isinstance(guide, Sequence) and not isinstance(guide, str)
        self.concepts: list[Concept | None] = list(guide) if self.per_prompt else [guide]  # type: ignore[arg-type, list-item]
        if not self.concepts:
            raise ConceptError("The list of concepts is empty. Give one concept, or one for each prompt.")
        for concept in self.concepts:
            if not isinstance(concept, Concept) and not (concept is None and self.per_prompt):
                raise ConceptError(f"Expected a concept, such as space.concept('music'), got {concept!r}.")
        self.k = whole_number("k", k, 1, MAX_K)
        self.strength = check_strength(strength, rule)
        self.rule = RULES[rule]

    @property
    def has_concept(self) -> bool:
        return any(self.concepts)

    def check(self, model: Model) -> None:
        for concept in {c._space: c for c in self.concepts if c is not None}.values():
            check_model(concept, model)

    def for_rows(self, rows: int, copies: int | None) -> list[Concept | None]:
        """The concept of each row, where each prompt has become `copies` rows (None if that is unknown)."""
        count = len(self.concepts)
        if self.per_prompt and (rows % count if copies is None else rows != count * copies):
            raise ConceptError(
                f"Got a list of {count} concepts for {rows // (copies or 1)} prompts. Give one for each prompt, or a "
                "single concept. A pipeline splits its prompts over calls, so it needs a single concept."
            )
        return [concept for concept in self.concepts for _ in range(rows // count)]


class Engine:
    """The guidance of one call."""

    def __init__(self, guidance: Guidance, concepts: list[Concept | None], lookahead: Lookahead) -> None:
        self.guidance, self.concepts, self.lookahead = guidance, concepts, lookahead
        self._rule: Rule | None = None

    def step(self, scores: Tensor, generated: Tensor, padding: Tensor | None = None) -> Decision:
        """Guide `scores` [B, V]. Rows where `padding` [B] isn't -1 have ended, and look ahead at that token."""
        device = self.lookahead.prompt.mask.device
        if self._rule is None:
            self._rule = self._build_rule(scores)
        users_precision = current_precision(scores.device)

        def look(candidates: Tensor) -> Tensor:
            if padding is not None:
                candidates = candidates.where(padding[:, None] < 0, padding[:, None])
            with users_precision:
                states = self.lookahead(generated.to(device), candidates.to(device))
            return states.to(scores.device).float()

        with full_precision(scores.device):
            return self._rule(scores.float(), generated, look)

    def _build_rule(self, scores: Tensor) -> Rule:
        guidance = self.guidance
        if guidance.k > scores.shape[1]:
            raise ConceptError(f"k is {guidance.k}, but the model has only {scores.shape[1]} tokens.")
        with full_precision(scores.device):
            return guidance.rule(self.concepts, guidance.k, guidance.strength, scores)
