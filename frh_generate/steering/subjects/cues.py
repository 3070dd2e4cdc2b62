"""What the model is shown so that it names what a word is, away from any chat."""

import math
from collections.abc import Sequence
from functools import cached_property

import regex
from torch import Tensor

from ...geometry.frames import unit_rows
from ...geometry.precision import full_precision
from ...head.head import Head
from ..lanes import Lane, Lanes
from ..scheduler import Steps, read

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
_SENTENCE, _CUE, MEMBER = 320, 100, 4  # the most tokens of each that are read


class Cues:
    """Its texts are lanes `beside` another, so they share that one's passes. The examples are read once."""

    def __init__(self, lanes: Lanes, head: Head, beside: Lane) -> None:
        self.lanes, self.head, self._beside = lanes, head, beside

    @property
    def has_room(self) -> bool:
        return self.lanes.room >= ROOM

    def shown(self, sentence: str) -> Lane:
        """The examples and then a sentence, which cues can follow."""
        tokens = self.head.vocabulary.spell_text(f" {' '.join(sentence.split())}\n")
        return self._examples.fork().feed(tokens[-_SENTENCE:])

    def answers(self, asked: Sequence[tuple[Lane, str]]) -> Steps[Tensor]:
        """[n, d]: for each word of a shown sentence, the feature vector with which the model names it.

        Its dot product with a unit vector is in standard deviations of a random direction's.
        """
        lanes = yield from self._cued([(lane, f"{word}:") for lane, word in asked])
        features = unit_rows(self._features(lanes)).cpu()
        return features * math.sqrt(features.shape[1])

    def scores(self, asked: Sequence[tuple[Lane, str, Tensor]]) -> Steps[list[float]]:
        """Each word's answer along a frame [d]. One cue serves all the frames."""
        cues = list(dict.fromkeys((lane, word) for lane, word, _ in asked))
        answers = dict(zip(cues, (yield from self.answers(cues)), strict=True))
        return [float(answers[lane, word] @ frame) for lane, word, frame in asked]

    def assents(self, asked: Sequence[tuple[Lane, str, str]]) -> Steps[list[float]]:
        """The nats by which yes beats no, as to whether each word of a shown sentence is of some kind."""
        cues = [(lane, (_ABOUT if word is TOPIC else _KIND).format(word=word, kind=kind)) for lane, word, kind in asked]
        tokens = [self.head.vocabulary.spell_text(word)[0] for word in (" Yes", " No")]
        yes, no = self._logits((yield from self._cued(cues)), tokens).unbind(1)
        return (yes - no).tolist()

    def listing(self, subject: str) -> Lane:
        """The start of a list of the subject's members."""
        vocabulary = self.head.vocabulary
        tokens = vocabulary.spell_text(f"Examples of {subject} include")[:_SENTENCE]
        return self._beside.beside([*vocabulary.start, *tokens])

    def listed(self, listing: Lane) -> Steps[Tensor]:
        """[V]: the log-probability with which each token begins that list."""
        yield from read([listing])
        return self.lanes.logits([listing])[0, : self.head.vocabulary.size].log_softmax(0).cpu()

    def members(self, listing: Lane, firsts: list[int]) -> Steps[list[str]]:
        """The words and names that the model makes of these tokens in it."""
        text, found = self.head.vocabulary.tokens.text, {}
        going = [listing.fork().feed([token]) for token in firsts]
        while going:
            yield from read(going)
            for lane, token in zip(list(going), self.lanes.logits(going).argmax(1).tolist(), strict=True):
                found[lane] = text(*lane.tokens[lane.start :]).strip()
                if len(lane.feed([token])) > lane.start + MEMBER or not _GOES_ON.match(text(token)):
                    going.remove(lane)
        return list(found.values())

    def _cued(self, cues: list[tuple[Lane, str]]) -> Steps[list[Lane]]:
        lanes = [lane.fork().feed(self.head.vocabulary.spell_text(cue)[-_CUE:]) for lane, cue in cues]
        yield from self._read([self._examples, *(shown for shown, _ in cues), *lanes])
        return lanes

    def _read(self, lanes: list[Lane]) -> Steps[None]:
        return read(lanes)

    def _features(self, lanes: list[Lane]) -> Tensor:
        states = self.lanes.states(lanes)
        with full_precision(self.head.whitening.mean.device):
            return self.head.whitening.features(states)

    def _logits(self, lanes: list[Lane], tokens: list[int]) -> Tensor:
        return self.lanes.logits(lanes)[:, tokens]

    @cached_property
    def _examples(self) -> Lane:
        return self._beside.beside(examples(self.head))


def examples(head: Head) -> list[int]:
    return [*head.vocabulary.start, *head.vocabulary.spell_text(_EXAMPLES)]
