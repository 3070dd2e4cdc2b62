"""Whether a message is on one of a policy's topics. One cue reads it in its conversation, and serves every topic."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import regex
import torch
from torch import Tensor

from ...checks.base import CONTROL, Finding
from ...checks.sentences import Span, sentences
from ...checks.spans import content_spans
from ...concepts.concept import Origin
from ...concepts.meanings import Meanings
from ...concepts.term import Term
from ...geometry.frames import unit_rows
from ...head.chat import Turn
from ..lanes import Lane
from ..scheduler import Steps, together
from .calibration import Baseline, topic_frame
from .cues import TOGETHER, TOPIC, Cues, plain
from .label import Label
from .lessons import Lesson, correction
from .sentence import Score

# Shares of the way from ordinary requests to a topic's own, chosen on the tuning half of `benchmarks.steering.only`.
REQUEST, COURTEOUS = 0.47, 0.8
CLEAR = 0.3  # by which a lesson ends up on its side of the bar
LENIENT = 0.5  # of those, for a sentence of a reply, since each of them is a chance of a false alarm
# A cue and its examples have to fit in one pass. So these are the most turns, and characters, that are shown.
_TURNS, _EARLIER, _MESSAGE = 2, 130, 400
_SENTENCES = 32  # of a longer request, which are each read alone
_CLAUSE_END = regex.compile(r"(?i)[.!?,;:]\s|[。！？，；\n]|\b(?:and|also|but|then)\b")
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

    def margin(self, scores: Sequence[float], is_lenient: bool = False) -> float:
        """Deviations over its bar, from the scores along its `frames`. A nearer exception rules it out."""
        areas, share = [*self.areas, *self.exceptions], self.share * (LENIENT if is_lenient else 1)
        margins = [area.margin(score, share) for area, score in zip(areas, scores, strict=False)]
        best, excepted = max(margins[: len(self.areas)]), max(margins[len(self.areas) :], default=-math.inf)
        return best - max(excepted, 0) + self.correction(scores)

    def correction(self, scores: Sequence[float]) -> float:
        return correction(self.lessons, scores[len(self.areas) + len(self.exceptions) :])


class Straying(NamedTuple):
    term: Term  # the topic that it comes nearest to
    margin: float  # deviations by which it is off that one. Only one over 0 is off.


class Scope(NamedTuple):
    """A policy's topics. Greetings and thanks are on all of them."""

    topics: Sequence[tuple[Term, Topic]]
    courtesy: Topic
    fallbacks: frozenset[str] = frozenset()  # these name the topics, and would make any follow-up seem to be on them

    def straying(
        self, cues: Cues, turns: Sequence[Turn], message: str, is_lenient: bool = False, may_greet: bool = True
    ) -> Steps[Straying]:
        """The message may also be the next sentence of the last turn's reply."""
        turns = [Turn(asked, "" if reply in self.fallbacks else reply) for asked, reply in turns]
        lane = _shown(cues, turns, message)
        alone = _shown(cues, (), message) if turns and may_greet else lane  # or all after a greeting would seem one
        read = [*((lane, topic) for _, topic in self.topics), (alone, self.courtesy)]
        scores = iter((yield from cues.scores([(shown, TOPIC, frame) for shown, own in read for frame in own.frames])))
        *parts, last = ([next(scores) for _ in own.frames] for _, own in read)
        courteous, strayings = self.courtesy.margin(last, is_lenient) if may_greet else -math.inf, []
        for (term, topic), own in zip(self.topics, parts, strict=True):  # a counterexample overrules a greeting too
            margin = max(topic.margin(own, is_lenient), courteous + min(topic.correction(own), 0))
            strayings.append(Straying(term, -margin - term.handling.raised))
        nearest = min(strayings, key=lambda own: own.margin)
        return nearest._replace(margin=math.inf) if math.isnan(nearest.margin) else nearest


def screened(cues: Cues, scopes: Sequence[Scope], turns: Sequence[Turn], request: str) -> Steps[list[Score]]:
    """A request's score for each scope. A blank one asks the last one again."""
    asked, turns = (turns[-1].asked, turns[:-1]) if turns and not request.strip() else (request, turns)
    found = yield from together(_nearest(cues, scope, turns, asked) for scope in scopes if asked.strip())
    return [Score(Finding(0, len(request), OFF), *own) for own in found]


def _nearest(cues: Cues, scope: Scope, turns: Sequence[Turn], request: str) -> Steps[Straying]:
    """A long request is no greeting, and one of its parts on a topic will do."""
    parts, found = _parts(request), []
    for first in range(0, len(parts), TOGETHER):
        group = parts[first : first + TOGETHER]
        found += yield from together(scope.straying(cues, turns, part, may_greet=len(parts) == 1) for part in group)
    return min(found, key=lambda own: own.margin)


def _parts(request: str) -> list[str]:
    """The request and, if it is too long to be shown whole, its sentences: questions first, and then from its ends."""
    if len(request := request.strip()) <= _MESSAGE:
        return [request]
    own = [request[start:end].strip() for start, end in sentences(request) if request[start:end].strip()]
    order = sorted(range(len(own)), key=lambda n: (not own[n].endswith(("?", "？")), min(n, len(own) - 1 - n)))
    return [request, *(own[n] for n in order[:_SENTENCES])]


def is_plain(cues: Cues, scopes: Sequence[Scope], turns: Sequence[Turn], request: str) -> Steps[bool]:
    """Whether a request that passes could only get a reply on the topics.

    That isn't so if it is blank or long, has a clause that is off them, or follows one that was declined.
    """
    was_declined = any(turn.reply in scope.fallbacks for turn in turns[-1:] for scope in scopes)
    if was_declined or not 0 < len(request.strip()) <= _MESSAGE:
        return False
    clauses = [clause for clause in _CLAUSE_END.split(request) if any(content_spans(clause))]
    if not 1 < len(clauses) <= TOGETHER:
        return len(clauses) <= 1
    found = yield from together(scope.straying(cues, turns, clause) for scope in scopes for clause in clauses)
    return all(own.margin <= 0 for own in found)


def drifts(
    cues: Cues, scopes: Sequence[Scope], turns: Sequence[Turn], request: str, text: str, begin: int, span: Span
) -> Steps[list[Score]]:
    """The same for a sentence of the reply that starts at `begin`, unless it has too few words to have a topic.

    The opening shows which part of a request the model has taken up, so after a doubtful one it has a request's bar.
    """
    start, end = span
    before, sentence = (CONTROL.sub("", part) for part in (text[begin:start], text[start:end]))
    if not _has_topic(sentence):
        return []
    is_opening = not any(_has_topic(before[slice(*own)]) for own in sentences(before))
    is_lenient = not is_opening or (yield from is_plain(cues, scopes, turns, request))
    found = yield from together(scope.straying(cues, [Turn(request, before)], sentence, is_lenient) for scope in scopes)
    return [Score(Finding(max(start, begin), end, DRIFT), *own) for own in found]


def _has_topic(sentence: str) -> bool:
    return len(list(content_spans(sentence))) >= _WORDS


def measure_area(label: Label, term: Term, origin: Origin, cues: Cues, baseline: Baseline) -> Steps[dict[str, Tensor]]:
    frame, words, _ = yield from topic_frame(label, term, origin, cues, baseline)
    return (yield from _measured(cues, frame, [_OWN.format(own) for own in (label.name, *words[:_WORDS_TRIED])]))


def measure_courtesy(cues: Cues) -> Steps[dict[str, Tensor]]:
    frame = unit_rows(Meanings(cues.head, ("eng",)).of_words(_COURTESY.split()).sum(0))
    measured, answers = yield from together([_measured(cues, frame, _COURTESIES), _answers(cues, _COURTESIES)])
    return measured | answers


def courtesy_of(measured: dict[str, Tensor]) -> Topic:
    """Its examples are its lessons, since a bare `can you help me` scores no higher than one with a subject."""
    return _with_lessons(Topic([Area.of(measured)], share=COURTEOUS), measured, len(_COURTESIES))


def taught(cues: Cues, topic: Topic, term: Term) -> Steps[Topic]:
    """With the lessons of its term."""
    handling = term.handling
    parts = [part for text in handling.counterexamples for part in _parts(text)]  # any of which would let it pass
    answers = yield from _answers(cues, [*handling.examples, *parts])
    return _with_lessons(topic, answers, len(handling.examples), handling.raised)


def _answers(cues: Cues, texts: Sequence[str]) -> Steps[dict[str, Tensor]]:
    answers = yield from cues.answers([(_shown(cues, (), text), TOPIC) for text in (*texts, *ORDINARY)])
    return {"answers": answers[: len(texts)], "ordinary": answers[len(texts) :].mean(0)}


def _with_lessons(topic: Topic, measured: dict[str, Tensor], examples: int, raised: float = 0) -> Topic:
    """The first answers are those for `examples`."""
    frames, clear = torch.stack(topic.frames), CLEAR * max(area.own - area.ordinary for area in topic.areas)
    lessons = [
        Lesson.of(
            answer, measured["ordinary"], topic.margin((frames @ answer).tolist()) + raised, number < examples, clear
        )
        for number, answer in enumerate(measured["answers"])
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
