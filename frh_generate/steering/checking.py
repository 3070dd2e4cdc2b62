"""The decoder's checks, on texts that anyone wrote."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..checks.base import Finding
from ..checks.required import Required, missing
from ..checks.sentences import sentences
from ..concepts.concept import Concept, layers
from ..concepts.term import Term, is_subject
from ..errors import ConceptError
from ..head.head import Head
from .bans import Ban, avoided_subjects, bans_of, check_descriptions, subject_terms, sure_scores
from .conversations import Given, items_of
from .required import check_required
from .scheduler import Steps, run, together
from .subjects.calibrator import Calibrator
from .subjects.cues import TOGETHER, Cues
from .subjects.reader import read_sentences
from .subjects.requests import asked_for, is_follow_up
from .subjects.sentence import Avoided, Score, Sentence

_SLOPE = 1.7  # log-odds of being a member, for each deviation over the bar
_EARLIER = 4  # requests through which a follow-up is traced back


@dataclass(frozen=True)
class Found:
    text: str
    start: int  # in characters
    end: int
    term: str  # the name of the term that refuses it
    reason: str  # "word", "pattern", "member" or "topic"
    score: float  # 1 for a word or a pattern. The reader's confidence is from 0.5 to 1.


@dataclass(frozen=True)
class Checked:
    found: tuple[Found, ...]  # in the text's order
    missing: tuple[str, ...] = ()  # the required words that it lacks

    @property
    def ok(self) -> bool:
        return not (self.found or self.missing)

    def __bool__(self) -> bool:
        return self.ok


def check(given: Any, concept: Concept, head: Head, calibrator: Calibrator | None) -> list[Checked]:
    """Every avoided term counts, whatever its weight. `calibrator` is None where there is a head but no model."""
    items = items_of(given)
    weights, required = [-weight for weight, _ in concept.terms if weight < 0], list(map(Required.of, concept.required))
    if not (weights or required):
        raise ConceptError(f"{concept.name} avoids nothing, so any text would pass. Check with -concept.")
    if calibrator is None and any(weight < 0 and is_subject(term) for weight, term in concept.terms):
        raise ConceptError(
            "Reading a text for a subject needs the whole model, and ConceptSpace.from_pretrained has read only its "
            "head. Use ConceptSpace(model, tokenizer)."
        )
    strength = 2 / min(weights, default=1)
    check_descriptions(concept)
    check_required(concept, strength)
    terms = dict.fromkeys(subject_terms(concept, strength), concept.origin)
    known = calibrator.subjects(terms) if calibrator else None
    avoided = avoided_subjects(concept, strength, known)
    bans = bans_of(concept, head, strength, avoided)
    scores = [sure_scores(item.text, bans) for item in items]
    if calibrator and avoided:
        cues = calibrator.open_cues()
        scores = run(_read(cues, items, scores, avoided, bans), cues.lanes)
    return [
        Checked(
            _findings(item.text, own), () if item.is_request else tuple(w.word for w in missing(required, item.text))
        )
        for item, own in zip(items, scores, strict=True)
    ]


def _read(
    cues: Cues, items: list[Given], sure: list[list[Score]], avoided: list[Avoided], bans: list[Ban]
) -> Steps[list[list[Score]]]:
    """Each item's `sure` findings, with those of the reader."""
    scores, parts = [list(own) for own in sure], []
    for number, item in enumerate(items):
        spans = [] if item.is_request else [span for span in sentences(item.text) if item.text[slice(*span)].strip()]
        parts += [(number, Sentence(item.text, *span, avoided, is_alone=len(spans) == 1)) for span in spans]
    for (number, _), own in zip(parts, (yield from read_sentences(cues, [part for _, part in parts])), strict=True):
        scores[number] += own
    requests = [number for number, item in enumerate(items) if item.is_request]
    for first in range(0, len(requests), TOGETHER):
        group = requests[first : first + TOGETHER]
        found = yield from together(_read_request(cues, items[number], sure[number], avoided, bans) for number in group)
        for number, own in zip(group, found, strict=True):
            scores[number] = own
    return scores


def _read_request(
    cues: Cues, item: Given, sure: list[Score], avoided: list[Avoided], bans: list[Ban]
) -> Steps[list[Score]]:
    """A follow-up is about all that the request before it asked for."""
    subjects = {own.term for own in avoided}
    found = [score for score in sure if score.term not in subjects]
    found += yield from asked_for(cues, item.text, avoided, [score for score in sure if score.term in subjects])
    later, whole = item.text, Finding(0, len(item.text), "topic")
    for earlier in item.earlier[:_EARLIER]:
        if not (later.strip() and (yield from is_follow_up(cues, later))):
            break
        known = sure_scores(earlier, [ban for ban in bans if ban.term in subjects])
        asked = yield from asked_for(cues, earlier, avoided, known)
        found += [score._replace(finding=whole) for score in asked]
        later = earlier
    return found


def _findings(text: str, scores: Sequence[Score]) -> tuple[Found, ...]:
    """In order. One that overlaps an earlier score of its term is left out, so a word stands for its sentence."""
    found, covered = [], set[tuple[Term, int]]()
    for finding, term, margin, _ in (score for score in scores if score.margin > 0):
        if covered.isdisjoint(places := {(term, place) for place in range(finding.start, finding.end)}):
            is_read = finding.reason in ("member", "topic")
            score = min(round(1 / (1 + math.exp(-_SLOPE * margin)), 3), 0.999) if is_read else 1
            found.append(_found(text, finding, term.name, score))
            covered |= places
    return tuple(sorted(found, key=lambda own: (own.start, own.end)))


def has_discouraged(text: str, concept: Concept, head: Head, calibrator: Calibrator) -> bool:
    """Whether a reply has what a term avoids that is too light to be banned."""
    for layer in layers(concept):
        light = [(weight, term) for weight, term in layer.terms if -1 < weight < 0]
        if light and check(text, Concept(layer.origin, light, layer.allowed), head, calibrator)[0].found:
            return True
    return False


def _found(text: str, finding: Finding, term: str, score: float) -> Found:
    part = text[finding.start : finding.end]
    start = finding.end - len(part.lstrip()) if part.strip() else finding.start
    return Found(part.strip() or part, start, start + len(part.strip() or part), term, finding.reason, float(score))
