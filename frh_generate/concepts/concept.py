"""A concept: signed, weighted terms, and the frame that they make."""

import os
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

from torch import Tensor

from ..checks.base import Passage
from ..checks.patterns import Patterns
from ..errors import ConceptError
from ..geometry import frames
from ..head.head import Identity
from ..head.signature import Signature
from ..lexicon import wordnet
from ..lexicon.expression import check_weight
from ..lexicon.words import clean_words
from .files import Stored, write_concept
from .handling import Handling
from .hints import FRAME, REQUIRED, WORDS, hints
from .term import Term, against, hinted, is_subject

_QUOTED_WORDS = 50  # of a term, in a message


@dataclass(frozen=True, eq=False)
class Origin:
    """The head and the settings that a concept was built with."""

    identity: Identity
    languages: tuple[str, ...]
    max_tokens: int | None


class Concept:
    """A meaning in one model's space. `ConceptSpace` makes them; `+`, `-` and `*` combine them.

    It is plain data, and holds no model.
    """

    allowed: tuple[str, ...] = ()  # the words that none of its terms refuses
    only: tuple[Term, ...] = ()  # the topics that a request may be on. With none, it may be on any.
    fallback: str = ""  # a policy's own
    apart: tuple["Concept", ...] = ()  # see `layered`

    def __init__(
        self,
        origin: Origin,
        terms: Iterable[tuple[float, Term]],
        allowed: Iterable[str] = (),
        only: Iterable[Term] = (),
        fallback: str = "",
    ) -> None:
        terms = list(terms)
        merged: dict[Hashable, tuple[float, Term]] = {}
        for weight, term in terms:
            check_weight(weight)
            earlier, first = merged.get(key := (term.key, term.handling), (0.0, term))
            merged[key] = (earlier + weight, first)
        self.origin, self.allowed, self.fallback = origin, tuple(dict.fromkeys(allowed)), fallback
        self.only = tuple({(topic.label, topic.handling): topic for topic in only}.values())
        self.terms = tuple((weight, term) for weight, term in merged.values() if abs(weight) > 1e-9)
        if any(weight < 0 and term.kind == REQUIRED for weight, term in self.terms):
            raise ConceptError("Required words can only be added. To ban words, write -space.from_words([...]).")
        framed = {term.frame: weight for weight, term in self.terms if not term.is_exact}
        self._frame = frames.combined_frame(list(framed), list(framed.values())) if framed else None
        if not (self.terms or self.only) or (self._frame is not None and not len(self._frame)):
            raise ConceptError(f"{_expression(terms)!r} cancels out, and leaves no direction to steer in.")

    @property
    def name(self) -> str:
        """The expression over the terms' names, such as `woman.n.01 - man.n.01`."""
        only = f"only({'; '.join(topic.name for topic in self.only)})" if self.only else ""
        return _expression(self.terms, only)

    @property
    def frame(self) -> Tensor:
        """[r, d] float32 on the CPU, in whitened space. Patterns and required words are no part of it."""
        if self._frame is None:
            raise ConceptError(f"{self.name} has only topics, patterns or required words, and so no frame.")
        return self._frame

    @property
    def has_frame(self) -> bool:
        return self._frame is not None

    @property
    def rules(self) -> tuple[Term, ...]:
        """Its topics, and the terms that it avoids."""
        return (*self.only, *(term for weight, term in self.terms if weight < 0))

    @property
    def has_handling(self) -> bool:
        """Whether it says more than sums of concepts can."""
        return bool(self.fallback) or any(term.handling != Handling() for term in self.rules)

    @property
    def words(self) -> tuple[str, ...]:
        """The words of all its terms."""
        return tuple(dict.fromkeys(word for _, term in self.terms for word in term.words))

    @property
    def required(self) -> tuple[str, ...]:
        """The words and phrases that every reply must have."""
        return tuple(dict.fromkeys(word for _, term in self.terms if term.kind == REQUIRED for word in term.words))

    @property
    def left_out(self) -> tuple[str, ...]:
        """Words that were over `max_tokens`, or that the tokenizer can't write."""
        return tuple(dict.fromkeys(word for _, term in self.terms for word in term.left_out))

    @property
    def family(self) -> tuple[str, ...]:
        """The words for the kinds of its terms, such as `poodle` for `dog`. Avoiding a term avoids them too."""
        return tuple(dict.fromkeys(word for _, term in self.terms for words in term.family for word in words))

    @property
    def hint(self) -> str:
        """What the hinted lane reads at the end of the user's message."""
        named = hinted(self.terms)
        subjects = [term for weight, term in named if weight < 0 and is_subject(term)]
        others = [hints(term.kind, term.label)[weight < 0] for weight, term in named if term not in subjects]
        return " ".join([against(subjects), *others] if subjects else others)

    def allowing(self, words: Iterable[str]) -> "Concept":
        """A new concept that neither refuses nor promotes these words and phrases. A sum allows what any part does."""
        return total([self], clean_words(words))

    def with_terms(self, terms: Iterable[tuple[float, Term]], only: Iterable[Term] | None = None) -> "Concept":
        return Concept(self.origin, terms, self.allowed, self.only if only is None else only, self.fallback)

    def correlation(self, other: "Concept") -> float:
        """The frame correlation (Eq. 13), in [-1, 1]."""
        self._check_same_head(other)
        return float(frames.correlation(self.frame, other.frame))

    def distance(self, other: "Concept") -> float:
        """The Procrustes distance between the two frames (Eq. 11)."""
        self._check_same_head(other)
        return float(frames.procrustes_distance(self.frame.double(), other.frame.double()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `ConceptSpace.load`."""
        write_concept(
            Path(path), Stored(self.terms, self.allowed, self.only, self.fallback), self.origin.identity.signature
        )

    def _check_same_head(self, other: "Concept") -> None:
        if not self.origin.identity.signature.agrees(check_concept(other).origin.identity.signature):
            raise refusal(other)

    def __add__(self, other: "Concept") -> "Concept":
        if not isinstance(other, Concept):
            return NotImplemented
        self._check_same_head(other)
        return total([self, other])

    def __sub__(self, other: "Concept") -> "Concept":
        return self + -other if isinstance(other, Concept) else NotImplemented

    def __mul__(self, factor: float) -> "Concept":
        if not isinstance(factor, Real):
            return NotImplemented
        if self.only and not factor > 0:
            raise ConceptError("A policy with `only` can be added, but not subtracted. Guide with it as it is.")
        return self.with_terms([(float(factor) * weight, term) for weight, term in self.terms])

    __rmul__ = __mul__

    def __neg__(self) -> "Concept":
        return self * -1

    def __repr__(self) -> str:
        left_out = f", left_out={self.left_out}" if self.left_out else ""
        allowed = f", allowed={self.allowed}" if self.allowed else ""
        return f"Concept({self.name!r}, words={self.words}{left_out}{allowed})"


def total(concepts: Sequence[Concept], allowed: Iterable[str] = (), fallback: str = "") -> Concept:
    """Their sum, taken at once, since some of them alone may cancel out. It has the last fallback."""
    return Concept(
        concepts[0].origin,
        [term for concept in concepts for term in concept.terms],
        [*(word for concept in concepts for word in concept.allowed), *allowed],
        [topic for concept in concepts for topic in concept.only],
        fallback or next((concept.fallback for concept in reversed(concepts) if concept.fallback), ""),
    )


def layered(first: Concept, second: Concept) -> Concept:
    """A sum in which neither part's topics, exceptions, wanted terms or required words weaken the other's rules."""
    signs = {term.key: weight > 0 for weight, term in first.terms}
    banned = {word.casefold() for weight, term in second.terms if weight < 0 for word in term.words}
    checks = [Patterns(term.patterns) for weight, term in second.terms if weight < 0 and term.patterns]

    def is_banned(word: str) -> bool:
        return word.casefold() in banned or any(check.scan(Passage(word), 0).found for check in checks)

    is_silenced = any(weight > 0 and term.words and all(map(is_banned, term.words)) for weight, term in first.terms)
    if is_silenced or any(signs.get(term.key, weight > 0) != (weight > 0) for weight, term in second.terms):
        raise ConceptError(f"{second.name} goes against {first.name}.")
    both = first + second
    both.apart = first, second
    return both


def layers(concept: Concept) -> tuple[Concept, ...]:
    return concept.apart or (concept,)


def check_concept(concept: object) -> Concept:
    if not isinstance(concept, Concept):
        examples = "space.concept('music') or space.from_policy('policy.yaml')"
        raise ConceptError(f"Expected a concept, such as {examples}, got {concept!r}.")
    return concept


def refusal(concept: Concept) -> ConceptError:
    """The error for using a concept with another model."""
    return foreign(f"The concept {concept.name!r}", concept.origin.identity.signature, concept)


def foreign(subject: str, signature: Signature, concept: Concept) -> ConceptError:
    parts = [("" if weight == 1 else f"{weight:g} * ") + f"space.{_call(term)}" for weight, term in concept.terms]
    parts = ["space.from_policy(<its policy>)"] if concept.has_handling else parts
    return ConceptError(
        f"{subject} belongs to another model ({signature.model}), or to other weights of it. "
        f"Rebuild it in a ConceptSpace of this model: {' + '.join(parts)}"
    )


def _call(term: Term) -> str:
    """The method call that builds a term."""
    if term.kind == FRAME:
        return f"from_frame(<a frame of this model>, {term.name!r})"
    if term.patterns:
        return f"from_patterns({list(term.patterns)!r}, name={term.name!r})"
    if term.kind == REQUIRED:
        return f"require({list(term.words)!r})"
    if term.kind == WORDS:
        words = repr(list(term.words)) if len(term.words) <= _QUOTED_WORDS else f"<its {len(term.words):,} words>"
        return f"from_words({words}, name={term.name!r})"
    if wordnet.is_synset(term.name):
        return f"concept({term.name!r}{'' if term.family_languages else ', family=False'})"
    return f"from_description({term.label!r})"


def _expression(terms: Iterable[tuple[float, Term]], text: str = "") -> str:
    for weight, term in terms:
        sign = (" - " if weight < 0 else " + ") if text else ("-" if weight < 0 else "")
        text += sign + ("" if abs(weight) == 1 else f"{abs(weight):g} * ") + term.name
    return text
