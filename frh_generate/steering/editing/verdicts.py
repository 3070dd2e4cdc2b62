"""What the reader finds in drafts, and in the questions that they answer."""

import math
from typing import NamedTuple

from ...checks.allowed import Excepting
from ...checks.base import Finding, Passage
from ...checks.words import Words
from ...concepts.term import Term
from ...lexicon.forms import forms_as
from ..bans import Ban
from ..draft import Draft
from ..reply import Offence
from ..subjects.reader import Score, Sentence, SubjectReader
from .ranking import is_echo, requests


class Verdict(NamedTuple):
    sentence: str
    offences: list[Offence]  # none, if the sentence is acceptable
    members: list[Ban]  # of the words in it that the reader refused
    closeness: float  # its highest score, in deviations over the bar


def judge(reader: SubjectReader, drafts: list[Draft]) -> dict[Draft, Verdict]:
    """Read the sentence that is due in each draft, and pass it if it is acceptable."""
    verdicts = {draft: Verdict("", [draft.failure], [], math.inf) for draft in drafts if draft.failure}
    spans = {draft: span for draft in drafts if not draft.failure and (span := draft.unread())}
    sentences = [Sentence(draft.reply.text, *span, draft.avoided, draft.reply.begin) for draft, span in spans.items()]
    return verdicts | dict(zip(spans, map(_verdict, spans, sentences, reader.read(sentences)), strict=True))


def asking_by_name(reader: SubjectReader, drafts: list[Draft]) -> set[Draft]:
    """Those whose user has named a subject or one of its members, other than to decline it."""
    asked = [(draft, text) for draft in drafts for text in requests(draft.question or "")]
    named = {draft for draft, text in asked if _has_sure_word(draft, text)}
    asked = [(draft, text) for draft, text in asked if draft not in named]
    read = zip(asked, reader.read([Sentence(text, 0, len(text), d.avoided) for d, text in asked]), strict=True)
    return named | {
        draft for (draft, _), own in read if any(s.margin > 0 and s.finding.reason == "member" for s in own)
    }


def outright(term: Term) -> Ban:
    """The ban behind a refusal that no list of words made."""
    return Ban(Words([]), term, math.inf, False)


def _verdict(draft: Draft, sentence: Sentence, scores: list[Score]) -> Verdict:
    reply, found = draft.reply, [(score.finding, score.term) for score in scores if score.margin > 0]
    earlier, text = reply.text[reply.begin : sentence.start], reply.text[sentence.start : sentence.end]
    if draft.is_rewritten and is_echo(text, earlier, draft.question or ""):
        found.append((Finding(sentence.start, sentence.end, "echo"), draft.avoided[0].term))
    taken = reply.length_at(reply.settled)  # what the caller has taken isn't ours to take back
    draft.is_spoilt |= any(finding.end <= taken for finding, _ in found)
    offences = [reply.offence(finding, outright(term)) for finding, term in found if finding.end > taken]
    if not offences:
        reply.pass_to(sentence.end)
    allowed = {avoided.term: avoided.allowed for avoided in reversed(draft.avoided)}
    members = [
        ban._replace(check=Excepting(Words(forms_as(reply.text[start:end], "n"), None), allowed[ban.term]))
        for _, (start, end, reason), ban in offences
        if reason == "member"
    ]
    return Verdict(text, offences, members, max((score.margin for score in scores), default=-math.inf))


def _has_sure_word(draft: Draft, text: str) -> bool:
    terms = {avoided.term for avoided in draft.avoided}
    return any(
        ban.check.scan(Passage(text), 0).found for ban in draft.reply.bans if ban.term in terms and not ban.is_doubtful
    )
