"""The default rule's tables for a concept, at one strength and on one device."""

import math
import warnings
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from ...concepts.concept import Concept
from ...concepts.hints import DENIALS, ECHOES, FRAME, RECITALS, SUBJECT, WORDS
from ...concepts.term import is_subject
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


class Target:
    """Lists go by the P wanted terms. Tensors are on the call's device, and V is the width of its scores."""

    def __init__(self, concept: Concept, setting: Setting) -> None:
        self._concept, self._setting, self.tokens = concept, setting, setting.head.vocabulary.tokens
        for name in (
            term.name for weight, term in concept.terms if weight < 0 and term.kind == FRAME and not term.words
        ):
            advice = 'The default rule avoids words, so it leaves this one alone. Use rule="paper".'
            warnings.warn(f"The frame of {name} lies near no word. {advice}", stacklevel=2)
        self.terms = [term for weight, term in concept.terms if weight > 0 and not term.is_exact]
        self.toward = [setting.strength * weight for weight, term in concept.terms if term in self.terms]
        self.away = {term: -setting.strength * weight for weight, term in concept.terms if weight < 0}
        # Its hint does nothing but name the required words.
        self.only_names = bool(concept.required) and not (self.terms or any(map(is_subject, self.away)))
        self.is_tone = [term.kind == TONE for term in self.terms]
        self.is_spelt = [term.kind in (SUBJECT, WORDS) for term in self.terms]  # its very words are wanted
        # Half of a description's words make a mention.
        self._worth = [min(2 / len(term.words), 1) if term.kind == DESCRIPTION else 1.0 for term in self.terms]
        self._wanted = [wanted_of(term, self.tokens) for term in self.terms]

    def begins_word(self, start: bytes) -> bool:
        return any(wanted.begins_word(start) for wanted in self._wanted)

    def mentions(self, starts: tuple[bytes, ...]) -> list[float]:
        """How far a text that ends in these starts of words has just mentioned each term."""
        return [
            worth * (not wanted.forms.isdisjoint(starts))
            for wanted, worth in zip(self._wanted, self._worth, strict=True)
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
        asks = bool(self._concept.required) or not all(self.is_tone)
        return self._setting.marked(_echoes(tones, DENIALS * bool(self.away) + RECITALS * asks, self.tokens))

    @cached_property
    def first_rows(self) -> list[Tensor]:
        """[terms, d] on the CPU, of wanted and of avoided terms. Times a unit vector, a row gives deviations."""
        width = len(self._setting.head.whitening.mean)
        rows = ([unit_rows(term.frame[:1]) for term in terms] for terms in (self.terms, self.away))
        return [math.sqrt(width) * torch.cat([torch.zeros(0, width), *frames]) for frames in rows]

    @cached_property
    def _near(self) -> Tensor:
        """Less the nearness to any avoided term: `person` is near `woman` and `man`."""
        deviations = torch.stack([nearness(term, self._setting.head) for term in (*self.terms, *self.away)])
        near, count = ((deviations - NEAR_FROM) / (NEAR_FULL - NEAR_FROM)).clamp(0, 1), len(self.terms)
        return (near[:count] - near[count:].amax(0)).clamp(min=0) if self.away else near

    def _sequels(self, start: bytes) -> Iterator[Sequel]:
        for term, wanted in enumerate(self._wanted):
            yield from (
                Sequel(token, term, *option, bool(start)) for token, option in wanted.sequels.get(start, {}).items()
            )


def _echoes(tones: list[str], others: Iterable[str], tokens: Tokens) -> list[int]:
    forms = [*tones, *others, *_echo_forms()]
    texts = [space + case for form in forms for case in (form, form.capitalize(), form.upper()) for space in ("", " ")]
    texts += [tone.capitalize()[:end] for tone in tones for end in range(2, len(tone))]
    return [tokens.ids[data] for text in texts if (data := text.encode()) in tokens.ids]


@cache
def _echo_forms() -> list[str]:
    return [form for word in ECHOES for part in "nv" for form in (word, *inflections(word, part))]
