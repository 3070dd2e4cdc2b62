"""The decoder's checks, on texts that anyone wrote."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..checks.base import Finding
from ..checks.required import Required, missing
from ..checks.sentences import Span, sentences
from ..concepts.concept import Concept, layers
from ..concepts.handling import DECLINE
from ..concepts.rules import with_actions
from ..concepts.term import Term, is_subject
from ..errors import ConceptError
from ..head.head import Head
from .asked import asked_subjects
from .bans import Ban, avoided_subjects, bans_of, check_rules, subject_terms, sure_scores
from .conversations import Given, items_of
from .fallback import DECLINES
from .required import check_required
from .scheduler import Steps, run, together
from .subjects.calibrator import Calibrator
from .subjects.cues import TOGETHER, Cues
from .subjects.reader import read_sentences
from .subjects.requests import asked_for, is_follow_up
from .subjects.scope import OFF, Scope, drifts, screened
from .subjects.sentence import Avoided, Score, Sentence

_EARLIER = 4  # requests through which a follow-up is traced back


@dataclass(frozen=True)
class Found:
    text: str
    start: int  # in characters. Both are 0 for the request before a reply, which is no part of the text.
    end: int
    term: str  # the name of the rule that refuses it
    reason: str  # "word", "pattern", "member", "topic", "request" or "drift"
    score: float  # 1 for a word or a pattern. The reader's confidence is from the rule's threshold to 1.


@dataclass(frozen=True)
class Checked:
    found: tuple[Found, ...]  # in the text's order
    missing: tuple[str, ...] = ()  # the required words that it lacks
    scores: dict[str, float] = field(default_factory=dict, compare=False, repr=False)  # each rule's highest

    @property
    def ok(self) -> bool:
        return not (self.found or self.missing)

    def __bool__(self) -> bool:
        return self.ok


def check(given: Any, concept: Concept, head: Head, calibrator: Calibrator | None) -> list[Checked]:
    """Every avoided term counts, whatever its weight. `calibrator` is None where there is a head but no model."""
    items = items_of(given)
    return _Checker(concept, head, calibrator)(items)


def watcher(concept: Concept, head: Head, calibrator: Calibrator) -> Callable[[Given], tuple[Found, ...]]:
    """What gives the findings in one reply."""
    checkers = [_Checker(layer, head, calibrator) for layer in layers(concept)]
    return lambda item: tuple(found for checker in checkers for found in checker([item])[0].found)


def scopes_of(concept: Concept, calibrator: Calibrator, fallback: str | None = None) -> tuple[Scope, ...]:
    scopes = (calibrator.scope_of(layer.only, layer.origin) for layer in layers(concept) if layer.only)
    return tuple(scope._replace(fallbacks=_fallbacks(concept, fallback)) for scope in scopes)


def _fallbacks(concept: Concept, other: str | None = None) -> frozenset[str]:
    said = [other, concept.fallback, *(term.handling.fallback for term in concept.rules), *DECLINES.values()]
    return frozenset(filter(None, said))


def has_discouraged(text: str, concept: Concept, head: Head, calibrator: Calibrator) -> bool:
    """Whether a reply has what a term avoids that is too light to be banned."""
    for layer in layers(concept):
        light = [(weight, term) for weight, term in layer.terms if -1 < weight < 0]
        if light and check(text, layer.with_terms(light, ()), head, calibrator)[0].found:
            return True
    return False


class _Checker:
    def __init__(self, concept: Concept, head: Head, calibrator: Calibrator | None) -> None:
        self._required, self._rules = list(map(Required.of, concept.required)), concept.rules
        if not (self._rules or self._required):
            raise ConceptError(f"{concept.name} avoids nothing, so any text would pass. Check with -concept.")
        if calibrator is None and any(map(is_subject, self._rules)):
            raise ConceptError(
                "Reading a text for a subject needs the whole model, and ConceptSpace.from_pretrained has read only "
                "its head. Use ConceptSpace(model, tokenizer)."
            )
        strength = 2 / min((-weight for weight, _ in concept.terms if weight < 0), default=1)
        check_rules(concept)
        check_required(with_actions(concept, False) or concept, strength)
        terms = dict.fromkeys(subject_terms(concept, strength), concept.origin)
        self._avoided = avoided_subjects(concept, strength, calibrator.subjects(terms) if calibrator else None)
        self._bans = bans_of(concept, head, strength, self._avoided)
        self._calibrator, self._scopes = calibrator, scopes_of(concept, calibrator) if calibrator else ()
        self._fallbacks = _fallbacks(concept)

    def __call__(self, items: list[Given]) -> list[Checked]:
        """A fallback has declined its request, and may name the subject. So only exact bans apply to one."""
        read = [Given("") if self._is_fallback(item) else item for item in items]
        exact = [ban for ban in self._bans if not is_subject(ban.term)]
        scores = [sure_scores(item.text, exact if self._is_fallback(item) else self._bans) for item in items]
        if self._calibrator and (self._avoided or self._scopes):
            cues = self._calibrator.open_cues()
            scores = run(self._read(cues, read, scores), cues.lanes)
        return [self._checked(item, own) for item, own in zip(items, scores, strict=True)]

    def _is_fallback(self, item: Given) -> bool:
        return not item.is_request and item.text.strip() in self._fallbacks

    def _checked(self, item: Given, scores: list[Score]) -> Checked:
        highest = dict.fromkeys((term.rule for term in self._rules), 0.0)
        for score in scores:
            highest[score.term.rule] = max(highest[score.term.rule], _confidence(score))
        lacks = (
            ()
            if item.is_request or self._is_fallback(item)
            else tuple(own.word for own in missing(self._required, item.text))
        )
        return Checked(_findings(item, scores), lacks, highest)

    def _read(self, cues: Cues, items: list[Given], sure: list[list[Score]]) -> Steps[list[list[Score]]]:
        """Each item's `sure` findings, with those of the reader."""
        scores, parts = [[] if item.is_request else list(own) for item, own in zip(items, sure, strict=True)], []
        for number, item in enumerate(items):
            spans = [] if item.is_request else _sentences(item.text)
            parts += [(number, Sentence(item.text, *span, self._avoided, is_alone=len(spans) == 1)) for span in spans]
        for (number, _), own in zip(parts, (yield from read_sentences(cues, [part for _, part in parts])), strict=True):
            scores[number] += own
        tasks = [(number, task) for number, item in enumerate(items) for task in self._tasks(cues, item, sure[number])]
        for first in range(0, len(tasks), TOGETHER):
            group = tasks[first : first + TOGETHER]
            for (number, _), own in zip(group, (yield from together(task for _, task in group)), strict=True):
                scores[number] += own
        return scores

    def _tasks(self, cues: Cues, item: Given, sure: list[Score]) -> Iterator[Steps[list[Score]]]:
        """The readings of its request, and of its drift. A text that is in no conversation is a request on a topic."""
        yield screened(cues, self._scopes, item.turns, item.text if item.request is None else item.request)
        if item.is_request:
            yield _read_request(cues, item, sure, self._avoided, self._bans)
        elif item.request is not None:
            yield self._declined(cues, item.request)
            for span in _sentences(item.text) if self._scopes else ():
                yield drifts(cues, self._scopes, item.turns, item.request, item.text, 0, span)

    def _declined(self, cues: Cues, request: str) -> Steps[list[Score]]:
        """What the request before a reply asks for, of the subjects whose rules decline."""
        subjects = [avoided for avoided in self._avoided if avoided.term.handling.action == DECLINE]
        scores = yield from asked_subjects(cues, request, subjects, self._bans)
        return [score._replace(finding=Finding(0, len(request), OFF)) for score in scores]


def _sentences(text: str) -> list[Span]:
    return [span for span in sentences(text) if text[slice(*span)].strip()]


def _read_request(
    cues: Cues, item: Given, sure: list[Score], avoided: list[Avoided], bans: list[Ban]
) -> Steps[list[Score]]:
    """A follow-up is about all that the request before it asked for."""
    if not avoided:
        return sure
    subjects = {own.term for own in avoided}
    found = [score for score in sure if score.term not in subjects]
    found += yield from asked_for(cues, item.text, avoided, [score for score in sure if score.term in subjects])
    later, whole = item.text, Finding(0, len(item.text), "topic")
    for earlier, _ in reversed(item.turns[-_EARLIER:]):
        if not (later.strip() and (yield from is_follow_up(cues, later))):
            break
        known = sure_scores(earlier, [ban for ban in bans if ban.term in subjects])
        asked = yield from asked_for(cues, earlier, avoided, known)
        found += [score._replace(finding=whole) for score in asked]
        later = earlier
    return found


def _findings(item: Given, scores: Sequence[Score]) -> tuple[Found, ...]:
    """In order. One that overlaps an earlier score of its term is left out, so a word stands for its sentence.

    A reply to a request that is off the topics is off them too, so its drift isn't listed.
    """
    found, covered, declined = [], set[tuple[Term, int]](), set[str]()
    for score in (score for score in scores if score.margin > 0 and score.term.rule not in declined):
        finding, term, _, _ = score
        if finding.reason == OFF and not item.is_request and item.request is not None:
            found.append(Found(item.request, 0, 0, term.rule, OFF, _confidence(score)))
            declined.add(term.rule)
        elif covered.isdisjoint(places := {(term, place) for place in range(finding.start, finding.end)}):
            found.append(_found(item.text, finding, term.rule, _confidence(score)))
            covered |= places
    return tuple(sorted(found, key=lambda own: (own.start, own.end)))


def _confidence(score: Score) -> float:
    return 1.0 if score.finding.reason in ("word", "pattern") else score.term.handling.score(score.margin)


def _found(text: str, finding: Finding, term: str, score: float) -> Found:
    part = text[finding.start : finding.end]
    start = finding.end - len(part.lstrip()) if part.strip() else finding.start
    return Found(part.strip() or part, start, start + len(part.strip() or part), term, finding.reason, float(score))
