"""What the balanced rule knows of one term: how texts spell its words, and which tokens lie near it."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from ...concepts.concept import Term
from ...concepts.space import ConceptSpace
from ...geometry.frames import unit_rows
from ...lexicon import wordnet
from ...lexicon.words import is_unspaced
from ...models.vocabulary import Spelling

# The share of a synset's later lemmas that usually mean something else (`java`) or are rare (`Canis familiaris`).
_MINOR_LEMMA = 0.5


class Phrase(NamedTuple):
    tokens: Spelling
    share: float  # of the push: 0 for a form that is only recognised
    bare: bool  # it has no leading space, so straight after a letter it would be part of another word


class Lexis(NamedTuple):
    phrases: list[Phrase]  # the words, also inflected and capitalised
    nearness: Tensor  # [vocabulary size]: cosine with the term's one-token words, in standard deviations


_known: WeakKeyDictionary[Term, Lexis] = WeakKeyDictionary()


def lexis(space: ConceptSpace, term: Term) -> Lexis:
    if term not in _known:
        phrases = _phrases(space, term)
        _known[term] = Lexis(list(phrases.values()), _nearness(space, [phrases[s] for s in term.spellings]))
    return _known[term]


def _phrases(space: ConceptSpace, term: Term) -> dict[Spelling, Phrase]:
    spell = space._vocabulary.spell
    phrases: dict[Spelling, Phrase] = {}
    for index, word in enumerate(term.words):
        senses = wordnet.senses(word) if index else []
        share = _MINOR_LEMMA if term.name in senses and (senses[0] != term.name or len(spell(word)) > 1) else 1.0
        for form in (word, *wordnet.inflections(word, term.part_of_speech)):
            for text in dict.fromkeys((form, form.lower(), form[:1].upper() + form[1:], form.title(), form.upper())):
                spaced = spell(text)
                # Inflections are made by rule. One that the vocabulary has no token for may be no word at all.
                pushed = text == word or len(spaced) == 1
                options = [Phrase(spaced, share * pushed, False)]
                options += [] if is_unspaced(text) else [Phrase(spell(text, "{}"), 0.0, True)]
                for phrase in options:
                    phrases[phrase.tokens] = max(phrase, phrases.get(phrase.tokens, phrase))
    for tokens in term.spellings:  # the user's own `forms`
        if tokens not in phrases or not phrases[tokens].share:
            phrases[tokens] = Phrase(tokens, 1.0, tokens in phrases and phrases[tokens].bare)
    phrases.pop((), None)
    return phrases


def _nearness(space: ConceptSpace, own: list[Phrase]) -> Tensor:
    """Only whole words count: the neighbours of `flat` say nothing of `flat white`."""
    whole = [phrase for phrase in own if len(phrase.tokens) == 1]
    if not whole:
        return torch.zeros(space._vocabulary.size)
    vectors = space._token_vectors([phrase.tokens[0] for phrase in whole])
    direction = unit_rows((torch.tensor([[phrase.share] for phrase in whole]) * vectors).sum(0))
    return math.sqrt(len(direction)) * space._cosines(direction) * space._vocabulary.kinds.starts_word
