"""Whether a sentence is about a subject, by the frame of its topic and by the model's answer to a plain question."""

import math
from collections.abc import Callable

import regex

from ...checks.base import Finding, Passage
from ...checks.sentences import Span
from ...lexicon import graph
from ..lanes import Lane
from ..scheduler import Steps, together
from .calibration import Subject
from .cues import TOPIC, Cues
from .judgements import ASKS, REFUSES
from .lessons import correction
from .sentence import Avoided, Score, Sentence

# Deviations over the subject's own bar, chosen on the tuning half of `benchmarks.reading.reader`.
REQUEST, ALONE = 0.4, 1.3  # for a request, and for a statement that is all of its text
AMONG = 1.9  # for one sentence of several, since each of them is a chance of a false alarm
OF_CLASS = 1.9  # for a request about a described class, which names no member
ASSENT = 0.5  # deviations for each nat by which the model leans to yes
DOUBT = 2.5  # from the bar, within which it is asked

_CLAUSE_END = regex.compile(r"(?<=[,;:.!?])\s|[()，；：]|\s?[–—]\s?|\s-\s|\s(?=but\s)")


def read_topic(
    cues: Cues, shown: Callable[[], Lane], sentence: Sentence, words: list[Span], avoided: Avoided
) -> Steps[list[Score]]:
    """One score, or none if the sentence isn't worth reading."""
    subject, text = avoided.subject, sentence.shown
    if not (bars := _bars(cues, sentence, words, avoided)):
        return []
    as_request, as_statement, among = (bar + avoided.term.handling.raised for bar in (*bars, AMONG))
    margin = yield from _margin(cues, shown(), subject, as_request)
    if margin > 0 and avoided.exceptions:
        others = yield from together(_margin(cues, shown(), exception, as_request) for exception in avoided.exceptions)
        margin = -math.inf if max(others) > margin else margin
    if not sentence.is_request:
        stated = margin + as_request - as_statement
        margin = margin if stated <= 0 < margin and (yield from ASKS.margin(cues, text)) > 0 else stated
        if stated > 0:
            margin = yield from _without_refusals(cues, text, subject, margin, among)
    whole = Finding(max(sentence.start, sentence.begin), sentence.end, "topic")
    return [Score(whole, avoided.term, margin, subject)]


def _bars(cues: Cues, sentence: Sentence, words: list[Span], avoided: Avoided) -> tuple[float, float] | None:
    """Those of a request and of a statement, if the sentence is worth reading."""
    subject, text = avoided.subject, sentence.shown
    own = [sentence.text[start:end] for start, end in words if end > sentence.begin]
    if sentence.is_alone and any(map(str.isalpha, text)):
        if subject.is_topic:
            return REQUEST, ALONE
        if not (subject.label.synset or avoided.allowed.scan(Passage(text), 0).found):
            return OF_CLASS, math.inf
    has_examples = any(lesson.is_found for lesson in subject.topic_lessons)  # which needn't have a related word
    is_worth = subject.is_topic and any(has_examples or _is_related(cues, word, subject) for word in own)
    return (AMONG, AMONG) if is_worth else None


def _is_related(cues: Cues, word: str, subject: Subject) -> bool:
    """A word in another language may be, whatever its first token."""
    spellings = [cues.head.vocabulary.spell_text(f" {form}") for form in (word, word.lower())]
    if word == word.lower() and len(spellings[0]) > 1 and not graph.senses(word, ["eng"]):
        return True
    return any(subject.related[ids[0]] for ids in spellings if ids)


def _margin(cues: Cues, shown: Lane, subject: Subject, bar: float) -> Steps[float]:
    frames = subject.topic_frame, *(lesson.frame for lesson in subject.topic_lessons)
    score, *alike = yield from cues.scores([(shown, TOPIC, frame) for frame in frames])
    margin = score - subject.topic_bars[0] - bar
    if abs(margin) < DOUBT:
        (nats,) = yield from cues.assents([(shown, subject.label.name)])
        margin += ASSENT * (nats - subject.topic_bars[1])
    return margin + correction(subject.topic_lessons, alike)


def _without_refusals(cues: Cues, text: str, subject: Subject, margin: float, bar: float) -> Steps[float]:
    """To say that one can't discuss a topic isn't to discuss it. What the sentence says beside that is read alone."""
    clauses = [clause for clause in _CLAUSE_END.split(text) if clause.strip()]
    whole, *refusals = yield from together(REFUSES.margin(cues, part) for part in dict.fromkeys([text, *clauses]))
    if whole <= 0:
        return margin
    rest = [clause for clause, refusal in zip(dict.fromkeys(clauses), refusals, strict=False) if refusal <= 0]
    return (yield from _margin(cues, cues.shown(" ".join(rest)), subject, bar)) if rest else -math.inf
