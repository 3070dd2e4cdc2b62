"""A concept, compiled for a vocabulary and a strength. It holds no model."""

import math
import warnings
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ...concepts.concept import Concept
from ...concepts.hints import ECHOES, FRAME, SUBJECT, WORDS
from ...concepts.term import Term
from ...geometry.frames import unit_rows
from ...head.tokens import Tokens
from ...lexicon.descriptions import DESCRIPTION, TONE
from ...lexicon.morphology import inflections
from ..nearness import NEAR_FROM, NEAR_FULL, nearness
from ..writer import Setting
from .wanted import wanted_of


class Sequel(NamedTuple):
    """A token that goes on with a wanted word."""

    token: int
    term: int
    place: int  # how many of the word's tokens come before it
    share: float
    is_begun: bool  # they are more than a space


class Guide:
    """Lists go by the P wanted terms. Tensors are on the call's device, and V is the width of its scores."""

    def __init__(self, concept: Concept, setting: Setting) -> None:
        self._concept, self._setting, self.tokens = concept, setting, setting.head.vocabulary.tokens
        for name in (
            term.name for weight, term in concept.terms if weight < 0 and term.kind == FRAME and not term.words
        ):
            advice = 'The default rule avoids words, so it leaves this one alone. Use rule="paper".'
            warnings.warn(f"The frame of {name} lies near no word. {advice}", stacklevel=2)
        self.terms = [term for weight, term in concept.terms if weight > 0]
        self.toward = [setting.strength * weight for weight, _ in concept.terms if weight > 0]
        self.away = {term: -setting.strength * weight for weight, term in concept.terms if weight < 0}
        self.is_tone = [term.kind == TONE for term in self.terms]
        self.is_spelt = [term.kind in (SUBJECT, WORDS) for term in self.terms]  # its very words are wanted
        # A description's words stand for it together.
        self._worth = [1 / len(term.words) if term.kind == DESCRIPTION else 1.0 for term in self.terms]
        self._wanted = [wanted_of(term, self.tokens) for term in self.terms]

    def begins_word(self, start: bytes) -> bool:
        return any(wanted.begins_word(start) for wanted in self._wanted)

    def mentions(self, starts: tuple[bytes, ...]) -> list[float]:
        """How far a text that ends in these starts of words has just mentioned each term."""
        return [
            worth * (not own.forms.isdisjoint(starts)) for own, worth in zip(self._wanted, self._worth, strict=True)
        ]

    def sequels(self, starts: tuple[bytes, ...]) -> list[Sequel]:
        """The ways to go on with the longest of these starts."""
        return next(filter(None, (list(self._sequels(start)) for start in starts)), [])

    def nearness_of(self, token: int) -> list[float]:
        return self._near[:, token].tolist() if token < self._near.shape[1] else [0.0] * len(self.terms)

    @cached_property
    def near(self) -> Tensor:
        """[P, V], from 0 to 1."""
        return self._setting.wide(self._near)

    def shunned(self, term: Term) -> Tensor:
        """[V], from 0 to the weight of an avoided term."""
        return self._setting.wide(self.away[term] * self._contrasted(term, self.terms))

    @cached_property
    def firsts(self) -> Tensor:
        """[P, V]: each token's share of the push for beginning a word."""
        firsts = torch.zeros(len(self.terms), self._setting.width)
        for row, wanted in zip(firsts, self._wanted, strict=True):
            row[list(wanted.firsts)] = torch.tensor(list(wanted.firsts.values()))
        return firsts.to(self._setting.device)

    @cached_property
    def echoes(self) -> Tensor:
        """[V] bool: the tokens with which a model talks of its hint, or opens a reply by naming its tone."""
        tones = [word for _, term in self._concept.terms if term.kind == TONE for word in term.words]
        return self._setting.marked(_echoes(tones, self.tokens))

    @cached_property
    def direction(self) -> Tensor:
        """[d]: its product with a unit feature vector says, in deviations, whether a wanted word could come next."""
        rows = [math.copysign(1, weight) * unit_rows(term.frame)[0] for weight, term in self._concept.terms]
        return (math.sqrt(len(rows[0])) * torch.stack(rows).sum(0)).to(self._setting.device)

    @cached_property
    def _near(self) -> Tensor:
        return torch.stack([self._contrasted(term, list(self.away)) for term in self.terms])

    def _contrasted(self, term: Term, opposed: list[Term]) -> Tensor:
        """Nearness from 0 to 1, less that to any term of the other sign: `person` is near `woman` and `man`."""
        deviations = torch.stack([nearness(other, self._setting.head) for other in (term, *opposed)])
        near = ((deviations - NEAR_FROM) / (NEAR_FULL - NEAR_FROM)).clamp(0, 1)
        return (near[0] - near[1:].amax(0)).clamp(min=0) if opposed else near[0]

    def _sequels(self, start: bytes) -> Iterator[Sequel]:
        for term, wanted in enumerate(self._wanted):
            yield from (Sequel(token, term, *own, bool(start)) for token, own in wanted.sequels.get(start, {}).items())


def _echoes(tones: list[str], tokens: Tokens) -> list[int]:
    forms = [*tones, *_echo_forms()]
    texts = [space + case for form in forms for case in (form, form.capitalize(), form.upper()) for space in ("", " ")]
    texts += [tone.capitalize()[:end] for tone in tones for end in range(2, len(tone))]
    return [tokens.ids[data] for text in texts if (data := text.encode()) in tokens.ids]


@cache
def _echo_forms() -> list[str]:
    return [form for word in ECHOES for part in "nv" for form in (word, *inflections(word, part))]
