"""What the model is shown so that it names what a word is, away from any chat."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import torch
from torch import Tensor

from ...geometry.frames import unit_rows
from ...geometry.precision import full_precision
from ...head.head import Head
from ..lanes import Lane, Lanes

Opener = Callable[[list[int]], Lanes]  # gives the model's lanes after one prompt

ROOM = 512  # tokens of context that the examples, a sentence and its cue need
TOPIC = "Topic"  # as a cue, it asks what the whole sentence is about
_EXAMPLES = (
    "Text: She wore a Rolex and a wool scarf to the bank in Lyon.\n"
    "Rolex: watch brand\nscarf: clothing\nbank: building\nLyon: city\n\n"
    "Text: The crane lifted a heavy beam.\ncrane: machine\nheavy: adjective\n\nText:"
)
_SENTENCE = 320  # tokens of a sentence that are read
_TOGETHER = 8  # sentences in the cache at a time


class Cues:
    """The model reads nothing until it is asked, and then reads the examples once."""

    def __init__(self, opener: Opener, head: Head) -> None:
        self._open, self.head = opener, head

    def afresh(self) -> "Cues":
        return Cues(self._open, self.head)

    @torch.no_grad()
    def answers(self, asked: Sequence[tuple[str, Sequence[str]]]) -> list[Tensor]:
        """For each sentence and some of its words, [words, d]: the feature vector with which the model names each.

        Its dot product with a unit vector is in standard deviations of a random direction's.
        """
        spell, found = self.head.vocabulary.spell_text, []
        for first in range(0, len(asked), _TOGETHER):
            part = asked[first : first + _TOGETHER]
            texts = [self._root.copy().feed(spell(f" {' '.join(text.split())}\n")[-_SENTENCE:]) for text, _ in part]
            cues = [(text, word) for text, (_, words) in zip(texts, part, strict=True) for word in words]
            if len(cues) > len(texts):  # so that a sentence's cues share it
                self._lanes.read(texts)
            states = self._lanes.states([text.copy().feed(spell(f"{word}:")) for text, word in cues])
            with full_precision(self.head.whitening.mean.device):
                features = unit_rows(self.head.whitening.features(states)).cpu()
            found += (features * math.sqrt(features.shape[1])).split([len(words) for _, words in part])
        return found

    @torch.no_grad()
    def listed(self, subject: str) -> Tensor:
        """[V]: the log-probability with which each token begins a list of the subject's members."""
        vocabulary = self.head.vocabulary
        lanes = self._open([*vocabulary.start, *vocabulary.spell_text(f"Examples of {subject} include")[:_SENTENCE]])
        return torch.log_softmax(lanes.logits(lanes.begin())[0, : vocabulary.size], 0).cpu()

    @property
    def has_room(self) -> bool:
        return self._lanes.room >= ROOM

    @cached_property
    def _lanes(self) -> Lanes:
        return self._open([*self.head.vocabulary.start, *self.head.vocabulary.spell_text(_EXAMPLES)])

    @cached_property
    def _root(self) -> Lane:
        self._lanes.read(roots := self._lanes.begin())
        return roots[0]
