"""Whether a sentence has a member of a subject, or is about it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import regex
from torch import Tensor

from ...checks.allowed import covers
from ...checks.base import CONTROL, Finding, Passage
from ...checks.folding import fold
from ...checks.sentences import Span, content_spans
from ...checks.words import Words
from ...concepts.term import Term
from ..lanes import Lane
from ..scheduler import Steps
from .calibration import ASSENT, TOPIC_BAR, Subject
from .cues import TOGETHER, TOPIC, Cues

DOUBT = 2.5  # deviations from the bar
_PART = regex.compile(r"[^ -]+")


class Avoided(NamedTuple):
    term: Term
    subject: Subject
    allowed: Words  # never members
    spared: frozenset[str]  # nor are these folded words, which the concept wants
    aversion: Tensor  # [V]: the subject's, but none against the start of such a word


class Sentence(NamedTuple):
    text: str
    start: int
    end: int
    avoided: Sequence[Avoided]
    begin: int = 0  # what ends before this character is only context

    @property
    def shown(self) -> str:
        return CONTROL.sub("", self.text[self.start : self.end])


class Score(NamedTuple):
    finding: Finding
    term: Term
    margin: float  # deviations over the bar. Only a score over 0 is a finding.


class _Asked(NamedTuple):
    span: Span
    cue: str
    avoided: Avoided
    bar: float

    @property
    def question(self) -> tuple[str, str]:
        label = self.avoided.subject.label
        return self.cue, label.name if self.cue is TOPIC else label.singular


def read_sentences(cues: Cues, sentences: Sequence[Sentence]) -> Steps[list[list[Score]]]:
    """For each sentence, the scores of all that was worth reading, in order. One cue serves all the terms."""
    asked = [_worth_reading(cues, sentence) for sentence in sentences]
    scores: list[list[Score]] = [[] for _ in sentences]
    numbers = [number for number, entries in enumerate(asked) if entries]
    for first in range(0, len(numbers), TOGETHER):
        lanes = {number: cues.shown(sentences[number].shown) for number in numbers[first : first + TOGETHER]}
        entries = [(number, entry) for number in lanes for entry in asked[number]]
        margins = yield from _margins(cues, [(lanes[number], entry) for number, entry in entries])
        for (number, (span, cue, avoided, _)), margin in zip(entries, margins, strict=True):
            finding = Finding(*span, "topic" if cue is TOPIC else "member")
            scores[number].append(Score(finding, avoided.term, margin if math.isfinite(margin) else math.inf))
    return scores


def _margins(cues: Cues, asked: list[tuple[Lane, _Asked]]) -> Steps[list[float]]:
    """The frames decide, but where they are in doubt, a model that can answer is also asked outright."""
    baseline, margins = asked[0][1].avoided.subject.baseline, []
    scores = yield from cues.scores([(lane, entry.cue, entry.avoided.subject.frame) for lane, entry in asked])
    for (_, (_, cue, avoided, bar)), score in zip(asked, scores, strict=True):
        usual = baseline.topic if cue is TOPIC else baseline.word
        margins.append(score - float(usual @ avoided.subject.frame) - bar)
    doubts = {n: (lane, *entry.question) for n, (lane, entry) in enumerate(asked) if abs(margins[n]) < DOUBT}
    if doubts and baseline.undecided is not None:
        for number, nats in zip(doubts, (yield from cues.assents(list(doubts.values()))), strict=True):
            margins[number] += ASSENT * (nats - baseline.undecided)
    return margins


def _worth_reading(cues: Cues, sentence: Sentence) -> list[_Asked]:
    text, first, spell = sentence.text, sentence.start, cues.head.vocabulary.spell_text
    if not sentence.avoided:
        return []
    spans = [(first + start, first + end) for start, end in content_spans(text[first : sentence.end])]
    opening = min(spans, default=(first,))[0]  # where a capital says nothing
    words: list[_Asked] = []
    topics: dict[Term, _Asked] = {}
    for start, end in spans:
        word = text[start:end]
        forms = dict.fromkeys([word, word.lower()] if start == opening else [word])
        if end <= sentence.begin or not all(spellings := [spell(f" {form}") for form in forms]):
            continue
        for avoided in sentence.avoided:
            bar = avoided.subject.bar_for(word, spellings)
            if bar is None or _is_allowed(avoided, Passage(text), start, end):
                continue
            words.append(_Asked((start, end), word, avoided, bar))
            if avoided.subject.is_topic:
                topics[avoided.term] = _Asked((max(first, sentence.begin), sentence.end), TOPIC, avoided, TOPIC_BAR)
    return [*words, *topics.values()]


def _is_allowed(avoided: Avoided, passage: Passage, start: int, end: int) -> bool:
    """A name that has an allowed one in it is allowed too, as `Toyota Corolla` is."""
    if fold(passage.text[start:end]) in avoided.spared:
        return True
    parts = _PART.finditer(passage.text, start, end) if not avoided.allowed.is_empty else ()
    return any(covers(avoided.allowed, passage, *part.span()) for part in parts)
