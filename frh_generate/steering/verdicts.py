"""What the reader finds in a draft, and in the question that it answers."""

import math
from typing import NamedTuple

from ..checks.allowed import Excepting
from ..checks.base import Finding
from ..checks.words import Words
from ..concepts.term import Term
from ..lexicon.forms import forms_as
from .bans import Ban, sure_scores
from .draft import Draft
from .ranking import is_echo
from .scheduler import Steps
from .subjects.cues import Cues
from .subjects.reader import read_sentences
from .subjects.requests import asked_for
from .subjects.sentence import Sentence
from .text import Offence


class Verdict(NamedTuple):
    sentence: str
    offences: list[Offence]  # none, if the sentence is acceptable
    members: list[Ban]  # of the words in it that the reader refused
    closeness: float  # its highest score, in deviations over the bar


def judge(cues: Cues, draft: Draft) -> Steps[Verdict]:
    """Read the sentence that is due, and pass it if it is acceptable."""
    text, subjects, span = draft.text, draft.request.guide.subjects, draft.unread()
    assert span
    start, end = span
    is_alone = draft.has_ended and not any(map(str.isalnum, text.string[text.begin : start] + text.string[end:]))
    (scores,) = yield from read_sentences(cues, [Sentence(text.string, start, end, subjects, text.begin, is_alone)])
    found = [(score.finding, score.term) for score in scores if score.margin > 0]
    sentence = text.string[start:end]
    if draft.has_failed and is_echo(sentence, text.string[text.begin : start], draft.question() or ""):
        found.append((Finding(start, end, "echo"), subjects[0].term))

    taken = text.length_at(text.settled)  # what the caller has taken isn't ours to take back
    draft.leaks += sum(finding.end <= taken for finding, _ in found)
    offences = [text.offence(finding, outright(term)) for finding, term in found if finding.end > taken]
    if not offences:
        text.pass_to(end)
    members = [_ban_on(draft, offence) for offence in offences if offence.finding.reason == "member"]
    return Verdict(sentence, offences, members, max((score.margin for score in scores), default=-math.inf))


def asks_by_name(cues: Cues, draft: Draft) -> Steps[bool]:
    """Whether the user has named a subject or one of its members, other than to decline it."""
    subjects, question = draft.request.guide.subjects, draft.question() or ""
    terms = {avoided.term for avoided in subjects}
    known = sure_scores(question, (ban for ban in draft.text.bans if ban.term in terms))
    return bool((yield from asked_for(cues, question, subjects, known, is_strict=True)))


def outright(term: Term) -> Ban:
    """The ban behind a refusal that no list of words made."""
    return Ban(Words([]), term, math.inf)


def _ban_on(draft: Draft, member: Offence) -> Ban:
    word, ban = draft.text.string[member.finding.start : member.finding.end], member.ban
    allowed = next(avoided.allowed for avoided in draft.request.guide.subjects if avoided.term is ban.term)
    return ban._replace(check=Excepting(Words(forms_as(word, "n"), None), allowed))
