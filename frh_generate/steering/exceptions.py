"""What an avoided term lets through: the concept's allowed words, and the exceptions that its description names."""

from collections.abc import Iterator
from itertools import product

import regex

from ..checks.allowed import Excepting
from ..checks.base import Check
from ..checks.folding import fold
from ..checks.words import Words
from ..concepts.concept import Concept
from ..concepts.hints import WORDS
from ..concepts.term import Term, is_subject
from ..lexicon import wordnet
from ..lexicon.descriptions import DESCRIPTION, exceptions_in
from ..lexicon.families import family_of
from ..lexicon.forms import forms_of
from ..memo import remembered
from .subjects.label import Label, labels_of

# Small models take these for dairy, however they are asked, and WordNet sets them no further from it than ice cream.
_PLANTS = "almond", "cashew", "cocoa", "coconut", "hazelnut", "hemp", "nut", "oat", "peanut", "rice", "shea", "soy"
_NOT_DAIRY = tuple(map(" ".join, product(_PLANTS, ("milk", "butter"))))


def allowed_for(term: Term, concept: Concept, label: Label | None = None) -> tuple[str, ...]:
    """For one of the subjects that it lists, or else for all of them."""
    names = [*concept.allowed, *term.handling.allowed]
    if not is_subject(term):
        return tuple(names)
    labels = [label] if label else labels_of(term)
    if term.kind == DESCRIPTION:
        names += _excepted(term.label)
        names += [f"{name} {own.noun}" for name, own in product(names, labels) if not name.islower()]  # `Chase Bank`
    is_dairy = all(own.singular.lower() in ("dairy", "dairy product", "dairy food") for own in labels)
    masks = [term.handling.mask] if regex.search(r"\w", term.handling.mask) else []  # such as `another bank`
    return tuple(dict.fromkeys([*names, *masks, *_NOT_DAIRY * is_dairy]))


def allowed_words(term: Term, concept: Concept, label: Label | None = None) -> Words:
    allowed = allowed_for(term, concept, label)
    return remembered(concept, (allowed_words, allowed), lambda: _allowed_words(allowed, concept))


def excepting(check: Check, term: Term, concept: Concept) -> Check:
    return Excepting(check, allowed_words(term, concept)) if allowed_for(term, concept) else check


def _excepted(description: str) -> Iterator[str]:
    """A common noun's kinds go with it, as poodles do in `animals except dogs`."""
    for name in exceptions_in(description):
        yield name
        for sense in wordnet.senses(name)[:1] if name.islower() else ():
            yield from family_of(sense, ("eng",)).sure


def _allowed_words(allowed: tuple[str, ...], concept: Concept) -> Words:
    """An exception that is a form of a listed word frees only itself, or `made` would lift the ban on `make`."""
    lists = (term.words for weight, term in concept.terms if weight < 0 and term.kind == WORDS and allowed)
    listed = {fold(word) for words in lists for word in words}
    exact = {word for word in allowed if not listed.isdisjoint(map(fold, forms_of(word)[1:]))}

    def inflect(word: str) -> list[str]:
        return [word] if word in exact and fold(word) not in listed else forms_of(word)

    return Words(allowed, inflect, spans_lines=False)  # `rice` above `milk` is a list
