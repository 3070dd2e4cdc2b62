"""A concept, compiled for a vocabulary and a strength. It holds no model."""

import math
import warnings
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...concepts.concept import Concept
from ...concepts.hints import ECHOES, SUBJECT, WORDS
from ...geometry.frames import unit_rows
from ...head.head import Head
from ...head.tokens import Tokens
from ...lexicon import wordnet
from ...lexicon.descriptions import DESCRIPTION, TONE, function_words
from ..text.avoided import Avoided
from ..text.folding import SPACE, fold
from ..text.matcher import Matcher, Spot
from .lexis import NEAR_FROM, NEAR_FULL, Lexis, lexis


class Sequel(NamedTuple):
    """A token that goes on with a wanted word."""

    token: int
    term: int
    place: int  # how many of the word's tokens come before it
    share: float
    is_readable: bool  # what comes before it is whole characters, and more than a space


class Guide:
    """Tensors are on the CPU. P is the number of terms, and V the vocabulary's size."""

    def __init__(self, concept: Concept, head: Head, strength: float) -> None:
        self.tokens = head.vocabulary.tokens
        self.weights = [strength * weight for weight, _ in concept.terms]
        self.toward = [max(weight, 0.0) for weight in self.weights]
        self.away = [max(-weight, 0.0) for weight in self.weights]
        wanted = [term for weight, term in concept.terms if weight > 0]
        for name in (term.name for weight, term in concept.terms if weight < 0 and not term.words):
            advice = 'The default rule avoids words, so it leaves this one alone. Use rule="paper".'
            warnings.warn(f"The frame of {name} lies near no word. {advice}", stacklevel=2)
        known = [lexis(term, head, weight < 0, wanted) for weight, term in concept.terms]
        frames = pad_sequence([unit_rows(term.frame) for _, term in concept.terms], batch_first=True)
        self.frames = math.sqrt(frames.shape[-1]) * frames  # [P, r, d]: a product with a unit vector is in deviations
        self.near = _contrasted(torch.stack([entry.nearness for entry in known]), torch.tensor(self.weights))  # [P, V]

        self.is_tone = [term.kind == TONE for _, term in concept.terms]
        self.is_spelt = [term.kind in (SUBJECT, WORDS) for _, term in concept.terms]  # its very words are wanted
        # A description's words stand for it together.
        self.worth = [1 / len(term.words) if term.kind == DESCRIPTION else 1.0 for _, term in concept.terms]
        tones = [entry for entry, is_tone in zip(known, self.is_tone, strict=True) if is_tone]
        self.echoes = _echoes([form for entry in tones for form in entry.forms], self.tokens)  # [V] bool

        self.wanted = {term: entry for term, entry in enumerate(known) if self.toward[term]}
        self.matcher = Matcher((word for entry in self.wanted.values() for word in entry.folded), self.tokens)
        self.firsts = torch.zeros_like(self.near)  # [P, V]: each token's share of the push for beginning a word
        for term, entry in self.wanted.items():
            self.firsts[term, list(entry.firsts)] = torch.tensor(list(entry.firsts.values()))

        firm = [entry for entry, away in zip(known, self.away, strict=True) if away >= 1]
        self.banned = firm[0].avoided if len(firm) == 1 else None
        if len(firm) > 1:
            self.banned = Avoided((form for entry in firm for form in entry.sure_forms), self.tokens)
        self.strict = self.banned  # with the words that are banned only where their subject is in play
        if any(entry.doubtful_forms for entry in firm):
            forms = (form for entry in firm for form in (*entry.sure_forms, *entry.doubtful_forms))
            self.strict = Avoided(forms, self.tokens)
        self.harmless = _harmless(firm, self.tokens)
        self.discouraged = [(a, entry.avoided) for entry, a in zip(known, self.away, strict=True) if 0 < a < 1]

    def wants(self, words: tuple[str, ...]) -> list[bool]:
        """For each term, whether it wants one of these folded words."""
        terms = range(len(self.weights))
        return [term in self.wanted and not self.wanted[term].folded.isdisjoint(words) for term in terms]

    def sequels(self, spot: Spot) -> list[Sequel]:
        """The ways to go on with the longest start of a wanted word that the text ends in."""
        starts = [start for start, lead in spot.begun if not lead]
        for start in starts + [""] * bool(spot.pending or spot.kind == SPACE):
            if found := [
                Sequel(token, term, place, share, bool(start) and not spot.pending)
                for term, entry in self.wanted.items()
                for token, (place, share) in entry.sequels.get((start, spot.pending), {}).items()
            ]:
                return found
        return []


def _harmless(avoided: list[Lexis], tokens: Tokens) -> frozenset[str]:
    """The function words that can begin only a family's word, and none of the terms' own."""
    if not any(entry.has_family for entry in avoided):
        return frozenset()
    own = Matcher((fold(form) for entry in avoided for form in entry.forms), tokens)
    return frozenset(word for word in function_words() if not own.starting_with(word))


def _echoes(tones: list[str], tokens: Tokens) -> Tensor:
    """The tokens with which a model talks of its hint, or opens a reply by naming its tone."""
    forms = [form for word in ECHOES for part in "nv" for form in (word, *wordnet.inflections(word, part))]
    echoes = Avoided([*forms, *tones], tokens).always
    starts = (tone.capitalize()[:end].encode() for tone in tones for end in range(2, len(tone)))
    echoes[[tokens.ids[start] for start in starts if start in tokens.ids]] = True
    return echoes


def _contrasted(nearness: Tensor, weights: Tensor) -> Tensor:
    """Deviations to [0, 1], less the nearness to any term of the other sign: `person` is near `woman` and `man`."""
    near = ((nearness - NEAR_FROM) / (NEAR_FULL - NEAR_FROM)).clamp(0, 1)
    positive = (weights > 0)[:, None]
    return (near - torch.where(positive, (near * ~positive).amax(0), (near * positive).amax(0))).clamp(min=0)


_compiled: WeakKeyDictionary[Concept, tuple[float, Guide]] = WeakKeyDictionary()


def guide_of(concept: Concept, head: Head, strength: float) -> Guide:
    last, guide = _compiled.get(concept, (None, None))
    if guide is None or last != strength or guide.tokens is not head.vocabulary.tokens:
        guide = Guide(concept, head, strength)
        _compiled[concept] = strength, guide
    return guide
