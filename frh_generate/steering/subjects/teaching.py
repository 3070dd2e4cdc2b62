"""The lessons of an avoided subject: what the reader makes of its rule's examples and counterexamples."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

from ...checks.sentences import sentences
from ...checks.words import Words
from ...concepts.term import Term
from ..scheduler import Steps
from .calibration import Baseline, Subject
from .cues import TOPIC, Cues
from .lessons import Lesson
from .members import cue_for
from .reader import read_sentences
from .scope import ORDINARY
from .sentence import Avoided, Score, Sentence


def taught(cues: Cues, subjects: Sequence[Subject], term: Term, baseline: Baseline) -> Steps[list[Subject]]:
    """A counterexample teaches by all that was read in it, and an example by what came nearest to the bar."""
    handling = term.handling
    avoided = [
        Avoided(term, own, Words([]), frozenset(), own.aversion) for own in subjects if not own.label.is_exception
    ]
    chosen: list[tuple[Sentence, Score, bool]] = []
    for text in (*handling.examples, *handling.counterexamples):
        parts = [Sentence(text, *span, avoided, is_alone=True) for span in sentences(text)]
        read = zip(parts, (yield from read_sentences(cues, parts)), strict=True)
        found = [(part, score, text in handling.examples) for part, own in read for score in own]
        found = [own for own in found if math.isfinite(own[1].margin)]
        if text in handling.examples and not found:
            warnings.warn(f"No word of the example {text!r:.80} reads as one of {term.rule}.", stacklevel=1)
        chosen += sorted(found, key=lambda own: own[1].margin)[-1:] if text in handling.examples else found
    cued = [(cues.shown(part.shown), _cue(part, score)) for part, score, _ in chosen]
    answers = yield from cues.answers([*cued, *((cues.shown(text), TOPIC) for text in ORDINARY)])
    ordinary = {"topic": answers[len(cued) :].mean(0), "member": baseline.word}

    def lessons(subject: Subject, reason: str) -> list[Lesson]:
        return [
            Lesson.of(answer, ordinary[reason], score.margin, is_found)
            for (_, score, is_found), answer in zip(chosen, answers, strict=False)
            if score.subject is subject and score.finding.reason == reason
        ]

    return [replace(own, lessons=lessons(own, "member"), topic_lessons=lessons(own, "topic")) for own in subjects]


def _cue(sentence: Sentence, score: Score) -> str:
    start, end, reason = score.finding
    return cue_for(sentence.text[start:end], score.subject) if reason == "member" and score.subject else TOPIC
