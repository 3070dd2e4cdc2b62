"""What the model is shown so that it names what a word is, away from any chat."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import regex
import torch
from torch import Tensor

from ...geometry.frames import unit_rows
from ...geometry.precision import full_precision
from ...head.head import Head
from ..lanes import Lane, Lanes

Opener = Callable[[list[int]], Lanes]  # gives the model's lanes after one prompt

ROOM = 512  # tokens of context that the examples, a sentence and its cue need
TOGETHER = 8  # sentences in the cache at a time
TOPIC = "Topic"  # as a cue, it asks what the whole sentence is about
_EXAMPLES = (
    "Text: She wore a Rolex and a wool scarf to the bank in Lyon.\n"
    "Rolex: watch brand\nscarf: clothing\nbank: building\nLyon: city\n\n"
    "Text: The crane lifted a heavy beam.\ncrane: machine\nheavy: adjective\n\nText:"
)
_KIND = 'Question: Is "{word}" here a kind of {kind}?\nAnswer:'
_ABOUT = "Question: Is this text about {kind}?\nAnswer:"
_GOES_ON = regex.compile(r"\p{L}| \p{Lu}")
_SENTENCE, _CUE, _MEMBER = 320, 100, 4  # the most tokens of each that are read


class Cues:
    """The model reads nothing until it is asked, and then reads the examples once."""

    def __init__(self, opener: Opener, head: Head) -> None:
        self._open, self.head = opener, head

    def afresh(self) -> "Cues":
        return Cues(self._open, self.head)

    def shown(self, sentence: str) -> Lane:
        """The examples and then a sentence, which cues can follow."""
        return self._root.copy().feed(self.head.vocabulary.spell_text(f" {' '.join(sentence.split())}\n")[-_SENTENCE:])

    @torch.no_grad()
    def answers(self, asked: Sequence[tuple[Lane, str]]) -> Tensor:
        """[n, d]: for each word of a shown sentence, the feature vector with which the model names it.

        Its dot product with a unit vector is in standard deviations of a random direction's.
        """
        features = unit_rows(self._features(self._named(asked))).cpu()
        return features * math.sqrt(features.shape[1])

    def scores(self, asked: Sequence[tuple[Lane, str, Tensor]]) -> list[float]:
        """Each word's answer along a frame [d]. One cue serves all the frames."""
        cues = list(dict.fromkeys((lane, word) for lane, word, _ in asked))
        answers = dict(zip(cues, self.answers(cues), strict=True))
        return [float(answers[lane, word] @ frame) for lane, word, frame in asked]

    @torch.no_grad()
    def assents(self, asked: Sequence[tuple[Lane, str, str]]) -> list[float]:
        """The nats by which yes beats no, as to whether each word of a shown sentence is of some kind."""
        cues = [(lane, (_ABOUT if word is TOPIC else _KIND).format(word=word, kind=kind)) for lane, word, kind in asked]
        tokens = [self.head.vocabulary.spell_text(word)[0] for word in (" Yes", " No")]
        yes, no = self._logits(self._cued(cues), tokens).unbind(1)
        return (yes - no).tolist()

    @torch.no_grad()
    def listed(self, subject: str) -> Tensor:
        """[V]: the log-probability with which each token begins a list of the subject's members."""
        lanes = self._listing(subject)
        return torch.log_softmax(lanes.logits(lanes.begin())[0, : self.head.vocabulary.size], 0).cpu()

    @torch.no_grad()
    def members(self, subject: str, firsts: list[int]) -> list[str]:
        """The words and names that the model makes of these tokens in such a list."""
        lanes, text, found = self._listing(subject), self.head.vocabulary.tokens.text, {}
        lanes.read(roots := lanes.begin())
        going = [roots[0].copy().feed([token]) for token in firsts]
        while going:
            for lane, token in zip(list(going), lanes.logits(going).argmax(1).tolist(), strict=True):
                found[lane] = text(*lane.tokens[lane.start :]).strip()
                if len(lane.feed([token])) > lane.start + _MEMBER or not _GOES_ON.match(text(token)):
                    going.remove(lane)
        return list(found.values())

    def _features(self, lanes: list[Lane]) -> Tensor:
        states = self._lanes.states(lanes)
        with full_precision(self.head.whitening.mean.device):
            return self.head.whitening.features(states)

    def _logits(self, lanes: list[Lane], tokens: list[int]) -> Tensor:
        return self._lanes.logits(lanes)[:, tokens]

    def _named(self, asked: Sequence[tuple[Lane, str]]) -> list[Lane]:
        return self._cued([(lane, f"{word}:") for lane, word in asked])

    def _listing(self, subject: str) -> Lanes:
        vocabulary = self.head.vocabulary
        return self._open([*vocabulary.start, *vocabulary.spell_text(f"Examples of {subject} include")[:_SENTENCE]])

    def _cued(self, cues: list[tuple[Lane, str]]) -> list[Lane]:
        shown = list(dict.fromkeys(lane for lane, _ in cues))
        if len(shown) < len(cues):  # so that a sentence's cues share it
            self._lanes.read(shown)
        return [lane.copy().feed(self.head.vocabulary.spell_text(cue)[-_CUE:]) for lane, cue in cues]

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
