"""The decoder's checks, on texts that anyone wrote."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ..checks.base import Finding
from ..checks.required import Required, missing
from ..checks.sentences import sentences
from ..concepts.concept import Concept, layers
from ..concepts.term import is_subject
from ..errors import ConceptError, check_texts
from ..head.head import Head
from ..io.text import MAX_CHARACTERS
from .bans import avoided_subjects, bans_of, check_descriptions, subject_terms
from .required import check_required
from .scheduler import run
from .subjects.calibrator import Calibrator
from .subjects.reader import Sentence, read_sentences

_SLOPE = 1.7  # log-odds of being a member, for each deviation over the bar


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


def check(given: str | Iterable[str], concept: Concept, head: Head, calibrator: Calibrator | None) -> list[Checked]:
    """Every avoided term counts, whatever its weight. `calibrator` is None where there is a head but no model."""
    texts = _checked_texts(given)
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
    found = [
        [_found(text, finding, ban.term.name, 1) for ban in bans for finding in ban.check.find_all(text)]
        for text in texts
    ]
    if calibrator and avoided:
        spans = [(number, span) for number, text in enumerate(texts) for span in sentences(text)]
        cues = calibrator.open_cues()
        read = run(
            read_sentences(cues, [Sentence(texts[number], *span, avoided) for number, span in spans]), cues.lanes
        )
        covered = {
            (n, finding.term, place)
            for n, entries in enumerate(found)
            for finding in entries
            for place in range(finding.start, finding.end)
        }
        for (number, _), scores in zip(spans, read, strict=True):
            for finding, term, margin in (score for score in scores if score.margin > 0):
                if covered.isdisjoint(places := {(number, term.name, place) for place in range(*finding[:2])}):
                    score = min(round(1 / (1 + math.exp(-_SLOPE * margin)), 3), 0.999)
                    found[number].append(_found(texts[number], finding, term.name, score))
                    covered |= places
    return [
        Checked(
            tuple(sorted(findings, key=lambda found: (found.start, found.end))),
            tuple(word.word for word in missing(required, text)),
        )
        for text, findings in zip(texts, found, strict=True)
    ]


def has_discouraged(text: str, concept: Concept, head: Head, calibrator: Calibrator) -> bool:
    """Whether a reply has what a term avoids that is too light to be banned."""
    for layer in layers(concept):
        light = [(weight, term) for weight, term in layer.terms if -1 < weight < 0]
        if light and check(text, Concept(layer.origin, light, layer.allowed), head, calibrator)[0].found:
            return True
    return False


def _checked_texts(given: str | Iterable[str]) -> list[str]:
    """An empty text is clean, since a reply can be one."""
    texts = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]
    check_texts("text", [text if not isinstance(text, str) or text.strip() else "." for text in texts])
    if any(len(text) > MAX_CHARACTERS for text in texts):
        raise ConceptError(f"A text has at most {MAX_CHARACTERS:,} characters.")
    return texts


def _found(text: str, finding: Finding, term: str, score: float) -> Found:
    part = text[finding.start : finding.end]
    start = finding.end - len(part.lstrip()) if part.strip() else finding.start
    return Found(part.strip() or part, start, start + len(part.strip() or part), term, finding.reason, float(score))
