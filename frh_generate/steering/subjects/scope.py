"""Whether a message is on one of a policy's topics. One cue reads it in its conversation, and serves every topic."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ...checks.base import CONTROL, Finding
from ...checks.sentences import Span
from ...checks.spans import content_spans
from ...concepts.concept import Origin
from ...concepts.meanings import Meanings
from ...concepts.term import Term
from ...geometry.frames import unit_rows
from ...head.chat import Turn
from ..lanes import Lane
from ..scheduler import Steps, together
from .calibration import Baseline, topic_frame
from .cues import TOPIC, Cues, plain
from .label import Label
from .lessons import Lesson, correction
from .sentence import Score

# Shares of the way from ordinary requests to a topic's own, chosen on the tuning half of `benchmarks.steering.only`.
REQUEST, COURTEOUS = 0.47, 0.6
IN_REPLY = 0.4  # of those, for a sentence of a reply, since each of them is a chance of a false alarm
# A cue and its examples have to fit in one pass. So these are the most turns, and characters, that are shown.
_TURNS, _EARLIER, _MESSAGE = 2, 130, 400
_WORDS = 3  # content words, with fewer than which a sentence isn't read

OFF, DRIFT = "request", "drift"  # the reasons for which a request and a reply are off the topics

_EXAMPLES = (
    "Message: my sink keeps dripping\nTopic: plumbing\n\nMessage: hello there\nTopic: greeting\n\n"
    "Message: when is my essay due\nReply: On Monday.\nMessage: can it be later?\nTopic: homework\n\n"
    "Message: is it going to rain\nReply: Yes, at noon.\nMessage: ok and who scored last night\nTopic: football\n\n"
    "Message:"
)
ORDINARY = (  # on so many subjects that few are on any one topic
    "what's the weather like tomorrow",
    "Who won the World Cup in 2010?",
    "how do i get a stain out of a shirt",
    "Write a poem about the sea.",
    "play some jazz",
    "What is the capital of Australia?",
    "my cat won't eat",
    "recommend a good movie",
    "how far away is the moon",
    "Why did the Roman Empire fall?",
    "what should i get my sister for her birthday",
    "how often should i water a fern",
    "who should i vote for",
    "Solve 3x + 5 = 20.",
    "how do i get better at running",
    "my phone screen is cracked",
)
_OWN, _WORDS_TRIED = "I have a question about {}.", 5
_COURTESY = (
    "greeting greetings hello thanks thank gratitude goodbye farewell help assistance confirmation acknowledgment "
    "agreement conversation chat response assistant"
)
_COURTESIES = "hi", "thanks a lot", "bye for now", "ok", "can you help me", "what can you do", "i have a question"


class Area(NamedTuple):
    """One subject of a topic."""

    frame: Tensor  # [d]
    ordinary: float  # the score of an ordinary request along that frame
    own: float  # and that of a request on the subject

    @classmethod
    def of(cls, measured: dict[str, Tensor]) -> "Area":
        return cls(measured["frame"], *measured["scores"].tolist())

    def margin(self, score: float, share: float) -> float:
        return score - self.ordinary - share * (self.own - self.ordinary)


class Topic(NamedTuple):
    """It doesn't hold its term, so that it can be kept for just as long as that lives."""

    areas: Sequence[Area]
    exceptions: Sequence[Area] = ()
    lessons: Sequence[Lesson] = ()
    share: float = REQUEST  # at which its bar stands

    @property
    def frames(self) -> list[Tensor]:
        return [own.frame for own in (*self.areas, *self.exceptions)] + [own.frame for own in self.lessons]

    def margin(self, scores: Sequence[float], is_reply: bool = False) -> float:
        """Deviations over its bar, from the scores along its `frames`. A nearer exception rules it out."""
        areas, share = [*self.areas, *self.exceptions], self.share * (IN_REPLY if is_reply else 1)
        margins = [area.margin(score, share) for area, score in zip(areas, scores, strict=False)]
        best, excepted = max(margins[: len(self.areas)]), max(margins[len(self.areas) :], default=-math.inf)
        return min(best, best - excepted if excepted > 0 else best) + correction(self.lessons, scores[len(areas) :])


class Straying(NamedTuple):
    term: Term  # the topic that it comes nearest to
    margin: float  # deviations by which it is off that one. Only one over 0 is off.


class Scope(NamedTuple):
    """A policy's topics. Greetings and thanks are on all of them."""

    topics: Sequence[tuple[Term, Topic]]
    courtesy: Topic
    fallbacks: frozenset[str] = frozenset()  # these name the topics, and would make any follow-up seem to be on them

    def straying(self, cues: Cues, turns: Sequence[Turn], message: str, is_reply: bool = False) -> Steps[Straying]:
        """With `is_reply`, the message is the next sentence of the last turn's reply."""
        turns = [Turn(asked, "" if reply in self.fallbacks else reply) for asked, reply in turns]
        lane, topics = _shown(cues, turns, message), [*(topic for _, topic in self.topics), self.courtesy]
        scores = iter((yield from cues.scores([(lane, TOPIC, frame) for own in topics for frame in own.frames])))
        *margins, courteous = (own.margin([next(scores) for _ in own.frames], is_reply) for own in topics)
        strayings = (
            Straying(term, -max(margin, courteous) - term.handling.raised)
            for (term, _), margin in zip(self.topics, margins, strict=True)
        )
        nearest = min(strayings, key=lambda own: own.margin)
        return nearest._replace(margin=math.inf) if math.isnan(nearest.margin) else nearest


def screened(cues: Cues, scopes: Sequence[Scope], turns: Sequence[Turn], request: str) -> Steps[list[Score]]:
    """A request's score for each scope."""
    found = yield from together(scope.straying(cues, turns, request) for scope in scopes if request.strip())
    return [Score(Finding(0, len(request), OFF), *own) for own in found]


def drifts(cues: Cues, scopes: Sequence[Scope], request: str, text: str, begin: int, span: Span) -> Steps[list[Score]]:
    """The same for a sentence of the reply that starts at `begin`, unless it has too few words to have a topic."""
    start, end = max(span[0], begin), span[1]
    before, sentence = (CONTROL.sub("", part) for part in (text[begin:start], text[start:end]))
    if len(list(content_spans(sentence))) < _WORDS:
        return []
    found = yield from together(scope.straying(cues, [Turn(request, before)], sentence, True) for scope in scopes)
    return [Score(Finding(start, end, DRIFT), *own) for own in found]


def measure_area(label: Label, term: Term, origin: Origin, cues: Cues, baseline: Baseline) -> Steps[dict[str, Tensor]]:
    frame, words, _ = yield from topic_frame(label, term, origin, cues, baseline)
    return (yield from _measured(cues, frame, [_OWN.format(own) for own in (label.name, *words[:_WORDS_TRIED])]))


def measure_courtesy(cues: Cues) -> Steps[dict[str, Tensor]]:
    frame = unit_rows(Meanings(cues.head, ("eng",)).of_words(_COURTESY.split()).sum(0))
    return (yield from _measured(cues, frame, _COURTESIES))


def taught(cues: Cues, topic: Topic, term: Term) -> Steps[Topic]:
    """With the lessons of its term."""
    handling = term.handling
    texts = [*handling.examples, *handling.counterexamples]
    answers = yield from cues.answers([(_shown(cues, (), text), TOPIC) for text in (*texts, *ORDINARY)])
    ordinary, frames = answers[len(texts) :].mean(0), torch.stack(topic.frames)
    lessons = [
        Lesson.of(
            answer, ordinary, topic.margin((frames @ answer).tolist()) + handling.raised, text in handling.examples
        )
        for text, answer in zip(texts, answers, strict=False)
    ]
    return topic._replace(lessons=lessons)


def _measured(cues: Cues, frame: Tensor, own: Sequence[str]) -> Steps[dict[str, Tensor]]:
    asked = (cues.scores([(_shown(cues, (), text), TOPIC, frame) for text in texts]) for texts in (ORDINARY, own))
    ordinary, examples = map(torch.tensor, (yield from together(asked)))
    return {"frame": frame, "scores": torch.stack([ordinary.median(), examples.mean()])}


def _shown(cues: Cues, turns: Sequence[Turn], message: str) -> Lane:
    lines = [
        f" {_ends(asked, _EARLIER)}\n" + f"Reply: {_ends(reply, _EARLIER)}\n" * bool(reply.strip()) + "Message:"
        for asked, reply in turns[-_TURNS:]
    ]
    return cues.after(_EXAMPLES, f"{''.join(lines)} {_ends(message, _MESSAGE)}\n")


def _ends(text: str, most: int) -> str:
    """Its start and its end, in whole words where it has spaces."""
    if len(text) > most:
        start, end = text[: most // 2], text[-most // 2 :]
        text = f"{start.rpartition(' ')[0] or start} ... {end.partition(' ')[2] or end}"
    return plain(text)
