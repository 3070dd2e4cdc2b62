"""A concept's avoided terms, as checks of the text."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import torch

from ..checks.allowed import Excepting
from ..checks.base import Check
from ..checks.folding import fold
from ..checks.patterns import Patterns
from ..checks.words import Words
from ..concepts.concept import Concept
from ..concepts.handling import DECLINE
from ..concepts.hints import FRAME, SUBJECT, WORDS, bare_name
from ..concepts.term import Term, is_subject
from ..errors import ConceptError
from ..head.head import Head
from ..lexicon.descriptions import DESCRIPTION, check_avoidable
from ..lexicon.families import can_be_banned, is_kind_of, is_sure_word
from ..lexicon.forms import forms_as, forms_of
from ..memo import remembered
from .exceptions import allowed_for, allowed_words, excepting
from .nearness import NEAR_FROM, NEAR_FULL, nearness
from .subjects.calibration import Subject
from .subjects.calibrator import Known
from .subjects.label import Label, labels_of
from .subjects.sentence import Avoided, Score

AVOID = 12.0  # nats for each unit of weight, against the words of a term that is too light to be banned


class Ban(NamedTuple):
    check: Check
    term: Term
    cost: float  # nats against the first token of what it finds

    @property
    def declines(self) -> bool:
        return self.cost == math.inf and self.term.handling.action == DECLINE


def subject_terms(concept: Concept, strength: float) -> list[Term]:
    """The terms that are banned by their meaning."""
    return [term for weight, term in concept.terms if weight * strength <= -1 and is_subject(term)]


def avoided_subjects(concept: Concept, strength: float, known: Known | None) -> list[Avoided]:
    """Those of them that the model can read for. `known` is None where there is no model."""
    found: list[Avoided] = []
    for term in subject_terms(concept, strength):
        if known is not None and term in known:
            found += _avoided(concept, term, known[term])
        elif term.kind == DESCRIPTION:
            raise ConceptError(
                f"Keeping out {term.label!r} needs a model that can tell what a word means, and "
                f"{'there is none here to ask' if known is None else 'this one fails at ordinary words'}. Ban a list "
                "of its members with from_words (--avoid-words), or avoid a WordNet sense with concept (--avoid)."
            )
        elif known is not None:
            warnings.warn(f"This model can't read for {term.name}, so WordNet's words for it are banned.", stacklevel=1)
    return found


def bans_of(concept: Concept, head: Head, strength: float, read: Sequence[Avoided] = ()) -> list[Ban]:
    """A term that is `read` has fewer sure words, since the reader judges the others."""
    bans = []
    for weight, term in concept.terms:
        if (amount := -weight * strength) > 0:
            subjects = [avoided.subject for avoided in read if avoided.term is term]
            build, spared = _read_check if subjects else _unread_check, _spared(term, concept)
            check = remembered(term, (build, head.identity.key, spared), partial(build, term, head, spared))
            if subjects and (doubtful := [*_unsure(check, term), *_own_nouns(term, concept, subjects)]):
                check = Excepting(check, _exactly(doubtful))
            cost = math.inf if amount >= 1 else AVOID * amount
            bans.append(Ban(excepting(check, term, concept), term, cost))
    return bans


def sure_scores(text: str, bans: Iterable[Ban]) -> list[Score]:
    """All that they find in a finished text."""
    return [Score(finding, ban.term, math.inf) for ban in bans for finding in ban.check.find_all(text)]


def _avoided(concept: Concept, term: Term, subjects: Sequence[Subject]) -> Iterator[Avoided]:
    required = (form for phrase in concept.required for word in phrase.split() for form in forms_of(word))
    nouns = _own_nouns(term, concept, subjects)
    spared = frozenset(map(fold, [*_forms(_spared(term, concept), "n"), *required, *nouns]))
    spell = concept.origin.identity.vocabulary.spell_text
    kept = [token for word in (*allowed_for(term, concept), *spared) for token in spell(f" {word}")[:1]]
    exceptions = [subject for subject in subjects if subject.label.is_exception]
    for subject in (subject for subject in subjects if not subject.label.is_exception):
        aversion = subject.aversion.index_fill(0, torch.tensor(kept, dtype=torch.long), 0)
        yield Avoided(term, subject, allowed_words(term, concept, subject.label), spared, aversion, exceptions)


def _unsure(check: Check, term: Term) -> list[str]:
    """The sure words that a counterexample has, which are left to the reader."""
    found = (text[start:end] for text in term.handling.counterexamples for start, end, _ in check.find_all(text))
    return [form for word in found for form in forms_of(word)]


def _own_nouns(term: Term, concept: Concept, subjects: Iterable[Subject]) -> list[str]:
    """Where one of the names is allowed, so is the word for them all: Northwind's own bot has to say `bank`."""
    names = [name for name in (*concept.allowed, *term.handling.allowed) if not name.islower()]
    return _forms(_names(own.label for own in subjects if names and own.has_names), "n")


def check_rules(concept: Concept) -> None:
    """Refuse a description of what is allowed, and an exact rule that fails its own examples."""
    for term in (term for weight, term in concept.terms if weight < 0):
        if term.kind == DESCRIPTION:
            check_avoidable(term.label)
        if term.handling.has_lessons and not is_subject(term):
            check = excepting(sure_check(term), term, concept)
            for text in (text for text in term.handling.examples if not any(check.find_all(text))):
                raise ConceptError(f"{term.rule} matches exactly, and finds nothing in its example {text!r:.80}.")
            for text in (text for text in term.handling.counterexamples if any(check.find_all(text))):
                raise ConceptError(
                    f"{term.rule} matches exactly, so it finds its counterexample {text!r:.80}. "
                    "Put the phrase under `allow`."
                )


def sure_check(term: Term, family: Iterable[str] | None = None, spared: frozenset[str] = frozenset()) -> Check:
    """What a term avoids wherever it stands. Its `family` is WordNet's sure one, unless another is given."""
    if term.patterns:
        return Patterns(term.patterns)
    words = _names(labels_of(term)) if term.kind == DESCRIPTION else [*term.words, *term.left_out]
    if term.kind in (WORDS, FRAME):
        return Words(words)
    kinds = _kinds(term, term.family.sure if family is None else family, spared)
    return _exactly(_forms(words, term.part_of_speech) + kinds)


def _unread_check(term: Term, head: Head, spared: frozenset[str]) -> Check:
    return sure_check(term, _sure_family(term, head), spared)


def _read_check(term: Term, head: Head, spared: frozenset[str]) -> Check:
    """The word that the user asked for is banned in every sense. A synonym such as `arm` is left to the reader."""
    if term.kind != SUBJECT:
        return description_check(term)
    asked, languages = fold(bare_name(term.kind, term.label)), term.family_languages
    names = [w for w in (*term.words, *term.left_out) if fold(w) == asked or is_sure_word(w, term.name, languages)]
    return _exactly(_forms(names, "n") + _kinds(term, _sure_family(term, head), spared))


def _kinds(term: Term, words: Iterable[str], spared: frozenset[str]) -> list[str]:
    forms = _forms([word for word in words if fold(word) not in spared], term.part_of_speech)
    return [form for form in forms if can_be_banned(form) and fold(form) not in spared]


def description_check(term: Term) -> Check:
    """Its classes' names are banned as they stand. A topic's is left to the reader, since a refusal has it too."""
    return _exactly(_forms(_names(label for label in labels_of(term) if label.is_class), "n"))


def _names(labels: Iterable[Label]) -> list[str]:
    return [name for label in labels if not label.is_exception for name in (label.name, label.singular)]


def _forms(words: Iterable[str], part: str) -> list[str]:
    return [form for word in words for form in forms_as(word, part)]


def _exactly(forms: Iterable[str]) -> Words:
    return Words(forms, inflect=None)


def _sure_family(term: Term, head: Head) -> list[str]:
    """The model overrules WordNet on a one-token word: `cur` is far from `dog`, and `beef` is near `meat`."""
    family = term.family
    if not any(family) or not (near := nearness(term, head)).any():
        return list(family.sure)
    token_of = head.vocabulary.tokens.of_word
    kept = [word for word in family.sure if (token := token_of(word)) is None or near[token] >= NEAR_FROM]
    added = [word for word in family.doubtful if (token := token_of(word)) is not None and near[token] >= NEAR_FULL]
    return kept + added


def _spared(avoided: Term, concept: Concept) -> frozenset[str]:
    """The wanted words, and the families of those that are kinds of the avoided term: `cat - animal` keeps `kitten`."""
    if not avoided.family_languages:
        return frozenset()
    wanted = [term for weight, term in concept.terms if weight > 0]
    words = [part for term in wanted for word in term.words for part in (word, *word.split())]
    narrower = [term for term in wanted if term.family_languages and is_kind_of(term.name, avoided.name)]
    return frozenset(map(fold, [*words, *(word for term in narrower for part in term.family for word in part)]))
