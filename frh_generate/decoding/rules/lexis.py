"""What the balanced rule knows of one term: how texts spell its words, and which tokens lie near it."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ...concepts.concept import Term
from ...concepts.space import ConceptSpace
from ...geometry.frames import unit_rows
from ...lexicon.wordnet import inflections
from ...models.vocabulary import Spelling, is_unspaced


class Lexis(NamedTuple):
    own: frozenset[Spelling]  # as the term has them
    spaced: frozenset[Spelling]  # also inflected and capitalised
    bare: frozenset[Spelling]  # the same without a leading space, as after a quote or a line break
    nearness: Tensor  # [vocabulary size]: cosine with the term's one-token words, in standard deviations


_known: WeakKeyDictionary[Term, Lexis] = WeakKeyDictionary()


def lexis(space: ConceptSpace, term: Term) -> Lexis:
    if term not in _known:
        forms = {form for word in term.words for form in (word, *inflections(word, term.part_of_speech))}
        forms = {cased for f in forms for cased in (f, f.lower(), f[:1].upper() + f[1:], f.title(), f.upper())}
        spell = space._vocabulary.spell
        spaced = frozenset(filter(None, map(spell, forms))) | frozenset(term.spellings)
        bare = frozenset(filter(None, (spell(form, "{}") for form in forms if not is_unspaced(form)))) - spaced
        _known[term] = Lexis(frozenset(term.spellings), spaced, bare, _nearness(space, term))
    return _known[term]


def _nearness(space: ConceptSpace, term: Term) -> Tensor:
    """Only whole words count: the neighbours of `flat` say nothing of `flat white`."""
    whole = [spelling[0] for spelling in term.spellings if len(spelling) == 1]
    if not whole:
        return torch.zeros(space._vocabulary.size)
    direction = unit_rows(space._token_vectors(whole).sum(0))
    return math.sqrt(len(direction)) * space._cosines(direction) * space._vocabulary.starts_word
