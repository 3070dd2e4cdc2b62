"""A concept, compiled for one model: all that the search needs of it, and that no reply changes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..concepts.concept import Concept, layers
from ..concepts.handling import DECLINE
from ..concepts.term import Term
from ..head.head import Head
from .bans import Ban, avoided_subjects, bans_of
from .checking import Found
from .conversations import Given
from .fallback import Fallback
from .hinting import Hint
from .required import RequiredWords, lacking, required_words
from .subjects.calibrator import Known
from .subjects.scope import Scope
from .subjects.sentence import Avoided

_ASKED = 512  # tokens at the end of a prompt that are searched for the required words


@dataclass(frozen=True, eq=False)
class Guide:
    concept: Concept | None = None  # None leaves a reply unguided
    bans: tuple[Ban, ...] = ()
    subjects: tuple[Avoided, ...] = ()  # those for which each sentence is read
    required: RequiredWords | None = None
    fallback: Fallback | None = None
    hint: Hint | None = None
    short_hint: Hint | None = None  # for a prompt that names all the required words, and so is their hint already
    scopes: tuple[Scope, ...] = ()  # a request has to be on a topic of each
    fallbacks: Mapping[Term, Fallback] = field(default_factory=dict)  # of the rules that have their own
    watch: Callable[[Given], tuple[Found, ...]] | None = None  # reads a finished reply, for the rules that only report

    @classmethod
    def of(cls, concept: Concept, head: Head, strength: float, known: Known | None = None) -> "Guide":
        """With no hint or fallback. `known` has the subjects that the model can read, and is None without a model."""
        bans: list[Ban] = []
        subjects: list[Avoided] = []
        for layer in layers(concept):
            avoided = avoided_subjects(layer, strength, known)
            subjects += avoided
            bans += bans_of(layer, head, strength, avoided)
        return cls(concept if concept.terms else None, tuple(bans), tuple(subjects), required_words(concept))

    @property
    def reviews_sentences(self) -> bool:
        return bool(self.subjects or self.required or self.scopes)

    @property
    def decliners(self) -> list[Term]:
        """The rules that decline."""
        terms = [*(term for scope in self.scopes for term, _ in scope.topics), *(ban.term for ban in self.bans)]
        return [term for term in terms if term.handling.action == DECLINE]

    @property
    def may_fall_back(self) -> bool:
        """Whether a fallback may follow what is settled, which therefore has to be whole sentences."""
        declines = any(ban.declines for ban in self.bans)
        return declines or bool((self.fallback or self.fallbacks) and (self.bans or self.required))

    def hint_for(self, prompt: Sequence[int]) -> Hint | None:
        if self.concept is None or self.required is None:
            return self.hint
        text = self.concept.origin.identity.vocabulary.tokens.text(*prompt[-_ASKED:])
        return self.hint if lacking(self.concept, text) else self.short_hint
