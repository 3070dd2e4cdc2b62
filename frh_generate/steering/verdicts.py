"""What the reader finds in a draft."""

import math
from typing import NamedTuple

from ..checks.allowed import Excepting
from ..checks.base import Finding
from ..checks.words import Words
from ..concepts.term import Term
from ..lexicon.forms import forms_as
from .bans import Ban
from .draft import Draft
from .ranking import talk_in
from .scheduler import Steps, together
from .subjects.cues import Cues
from .subjects.reader import read_sentences
from .subjects.scope import drifts
from .subjects.sentence import Score, Sentence
from .text import Offence

RAISED = 1.0  # nats by which the hint has raised a sentence up to some words, from which they are its doing


class Verdict(NamedTuple):
    offences: list[Offence]  # none, if the sentence is acceptable
    members: list[Ban]  # of the words in it that the reader refused
    closeness: float  # its highest score, in deviations over the bar


def judge(cues: Cues, draft: Draft, has_plain_scores: bool) -> Steps[Verdict]:
    """Read the sentence that is due, and pass it if it is acceptable."""
    text, span = draft.text, draft.unread()
    assert span
    start, end = span
    is_alone = draft.has_ended and not any(map(str.isalnum, text.string[text.begin : start] + text.string[end:]))
    scores, strays = yield from together([_scores(cues, draft, start, end, is_alone), _drifts(cues, draft, start, end)])
    found = [(score.finding, score.term) for score in (*strays, *scores) if score.margin > 0]
    for first, last in talk_in(text.string, start, end) if draft.has_failed else ():
        if not has_plain_scores or _hint_gain(draft, start, last) > RAISED:
            found.append((Finding(first, last, "echo"), draft.request.guide.subjects[0].term))

    taken = text.length_at(text.settled)  # what the caller has taken isn't ours to take back
    draft.leaks += sum(finding.end <= taken for finding, _ in found)
    offences = [text.offence(finding, outright(term)) for finding, term in found if finding.end > taken]
    if not offences:
        text.pass_to(end)
    members = [_ban_on(draft, offence) for offence in offences if offence.finding.reason == "member"]
    return Verdict(offences, members, max((score.margin for score in scores), default=-math.inf))


def member_before(cues: Cues, draft: Draft, end: int) -> Steps[Offence | None]:
    """The first in the start of an unfinished sentence. It is banned from here on."""
    text = draft.text
    if not any(map(str.isalpha, text.string[text.next_sentence : end])):
        return None
    for finding, term, margin, _ in (yield from _scores(cues, draft, text.next_sentence, end, False)):
        if margin > 0 and finding.reason == "member":
            text.learn([_ban_on(draft, offence := text.offence(finding, outright(term)))])
            return offence
    return None


def _scores(cues: Cues, draft: Draft, start: int, end: int, is_alone: bool) -> Steps[list[Score]]:
    """A mask is no member, and nor is a schema's key."""
    text = draft.text
    sentence = Sentence(text.string, start, end, draft.request.guide.subjects, text.begin, is_alone)
    (scores,), masks = (yield from read_sentences(cues, [sentence])), text.masks() if draft.withheld else []
    scores = [own for own in scores if own.finding.reason == "topic" or not text.is_key(own.finding)]
    return [own for own in scores if not any(a <= own.finding.start and own.finding.end <= b for a, b in masks)]


def _drifts(cues: Cues, draft: Draft, start: int, end: int) -> Steps[list[Score]]:
    scopes, text = draft.request.guide.scopes, draft.text
    if not scopes or text.is_opening:
        return []
    return (yield from drifts(cues, scopes, *draft.conversation(), text.string, text.begin, (start, end)))


def _hint_gain(draft: Draft, start: int, end: int) -> float:
    records = draft.records[draft.text.position(start) : draft.text.position(end - 1) + 1]
    return sum(record.hinted_logprob - record.logprob for record in records)


def outright(term: Term) -> Ban:
    """The ban behind a refusal that no list of words made."""
    return Ban(Words([]), term, math.inf)


def _ban_on(draft: Draft, member: Offence) -> Ban:
    word, ban = draft.text.string[member.finding.start : member.finding.end], member.ban
    allowed = next(avoided.allowed for avoided in draft.request.guide.subjects if avoided.term is ban.term)
    return ban._replace(check=Excepting(Words(forms_as(word, "n"), None), allowed))
