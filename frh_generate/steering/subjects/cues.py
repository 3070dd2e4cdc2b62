"""What the model is shown so that it says what a word is or what a sentence is about, away from any chat."""

import math
from collections.abc import Sequence

import regex
import torch
from torch import Tensor

from ...geometry.frames import unit_rows
from ...geometry.precision import full_precision
from ...head.head import Head
from ...lexicon.forms import is_acronym
from ..lanes import Lane, Lanes
from ..scheduler import Steps, read

ROOM = 512  # tokens of context that the examples, a sentence and its cue need
TOGETHER = 8  # sentences in the cache at a time
_CUES = 48  # of a sentence in one pass, since each holds its logits
TOPIC = "Topic"  # as a cue, it asks what the whole sentence is about
EXAMPLES_OF, WORDS_OF = "Examples of {} include", "Words to do with {} include"
_EXAMPLES = (
    "Text: She wore a Rolex and a wool scarf to the bank in Lyon.\n"
    "Rolex: watch brand\nscarf: clothing\nbank: building\nLyon: city\n\n"
    "Text: The crane lifted a heavy beam.\ncrane: machine\nheavy: adjective\n\nText:"
)
_ABOUT = "Question: Is this text about {}?\nAnswer:"
_GOES_ON = regex.compile(r"\p{L}| \p{Lu}")
_CAPITALS = regex.compile(r"\b\p{Lu}{3,}\b")
_COLON = regex.compile(r":(?= |$)")
_SENTENCE, _CUE, NAME = 320, 100, 4  # the most tokens of each that are read


class Cues:
    """Its texts are lanes `beside` another, so they share that one's passes. The examples are read once."""

    def __init__(self, lanes: Lanes, head: Head, beside: Lane) -> None:
        self.lanes, self.head, self._beside = lanes, head, beside
        self._prefixes: dict[str, Lane] = {}

    @property
    def has_room(self) -> bool:
        return self.lanes.room >= ROOM

    def begun(self, text: str) -> Lane:
        """A text that the model is to go on with."""
        vocabulary = self.head.vocabulary
        return self._beside.beside([*vocabulary.start, *vocabulary.spell_text(text)[:_SENTENCE]])

    def shown(self, sentence: str) -> Lane:
        """The examples and then a sentence, which cues can follow."""
        return self.after(_EXAMPLES, f" {plain(sentence)}\n")

    def answers(self, asked: Sequence[tuple[Lane, str]]) -> Steps[Tensor]:
        """[n, d]: for each word of a shown sentence, the feature vector with which the model names it.

        Its dot product with a unit vector is in standard deviations of a random direction's.
        """
        parts = []
        for first in range(0, len(asked), _CUES):
            lanes = yield from self._cued([(lane, f"{word}:") for lane, word in asked[first : first + _CUES]])
            parts.append(unit_rows(self._features(lanes)).cpu())
        features = torch.cat(parts)
        return features * math.sqrt(features.shape[1])

    def scores(self, asked: Sequence[tuple[Lane, str, Tensor]]) -> Steps[list[float]]:
        """Each word's answer along a frame [d]. One cue serves all the frames."""
        cues = list(dict.fromkeys((lane, word) for lane, word, _ in asked))
        answers = dict(zip(cues, (yield from self.answers(cues)), strict=True))
        return [float(answers[lane, word] @ frame) for lane, word, frame in asked]

    def assents(self, asked: Sequence[tuple[Lane, str]]) -> Steps[list[float]]:
        """The nats by which yes beats no, as to whether each shown sentence is about a subject."""
        lanes = yield from self._cued([(lane, _ABOUT.format(subject)) for lane, subject in asked])
        yes, no = self._logits(lanes, self._firsts(["Yes", "No"])).unbind(1)
        return (yes - no).tolist()

    def after(self, examples: str, text: str) -> Lane:
        """Other examples, which are read once, and then a text."""
        if examples not in self._prefixes:
            self._prefixes[examples] = self.begun(examples)
        return self._prefixes[examples].fork().feed(self.head.vocabulary.spell_text(text)[-_SENTENCE:])

    def choices(self, examples: str, endings: Sequence[str], words: Sequence[str]) -> Steps[Tensor]:
        """[endings, words]: the logits of some words, after other examples and each ending."""
        lanes = [self.after(examples, ending) for ending in endings]
        yield from self._read([self._prefixes[examples], *lanes])
        return self._logits(lanes, self._firsts(words))

    def listed(self, begun: Lane) -> Steps[Tensor]:
        """[V]: the log-probability with which each token goes on with a text."""
        yield from read([begun])
        return self.lanes.logits([begun])[0, : self.head.vocabulary.size].log_softmax(0).cpu()

    def logprob(self, text: str, tokens: list[int]) -> Steps[float]:
        """That of some tokens, after a text."""
        begun = self.begun(text)
        lanes = [begun.fork().feed(tokens[:count]) for count in range(len(tokens))]
        yield from read(lanes)
        return float(self.lanes.logits(lanes).log_softmax(1)[range(len(tokens)), tokens].sum())

    def names(self, begun: Lane, firsts: list[int]) -> Steps[list[str]]:
        """The words and names that the model makes of these tokens after it."""
        text, found = self.head.vocabulary.tokens.text, {}
        going = [begun.fork().feed([token]) for token in firsts]
        while going:
            yield from read(going)
            for lane, token in zip(list(going), self.lanes.logits(going).argmax(1).tolist(), strict=True):
                found[lane] = text(*lane.tokens[lane.start :]).strip()
                if len(lane.feed([token])) > lane.start + NAME or not _GOES_ON.match(text(token)):
                    going.remove(lane)
        return list(found.values())

    def _firsts(self, words: Sequence[str]) -> list[int]:
        return [self.head.vocabulary.spell_text(f" {word}")[0] for word in words]

    def _cued(self, cues: list[tuple[Lane, str]]) -> Steps[list[Lane]]:
        lanes = [lane.fork().feed(self.head.vocabulary.spell_text(cue)[-_CUE:]) for lane, cue in cues]
        yield from self._read([*self._prefixes.values(), *(shown for shown, _ in cues), *lanes])
        return lanes

    def _read(self, lanes: list[Lane]) -> Steps[None]:
        return read(lanes)

    def _features(self, lanes: list[Lane]) -> Tensor:
        states = self.lanes.states(lanes)
        with full_precision(self.head.whitening.mean.device):
            return self.head.whitening.features(states)

    def _logits(self, lanes: list[Lane], tokens: list[int]) -> Tensor:
        return self.lanes.logits(lanes)[:, tokens]


def examples(head: Head) -> list[int]:
    return [*head.vocabulary.start, *head.vocabulary.spell_text(_EXAMPLES)]


def plain(text: str) -> str:
    """A text as the model is shown it. With no line break and no colon, it can't pass for a cue and its answer."""
    return _COLON.sub(",", calmed(" ".join(text.split())))


def calmed(text: str) -> str:
    """Models know `Cashews` far better than `CASHEWS`."""
    return _CAPITALS.sub(lambda word: word[0] if is_acronym(word[0]) else word[0].capitalize(), text)
