"""One reply's search, from top to bottom: write a sentence, read it, and mend it if it fails.

Each method is a generator, and `yield from` is where it waits for the model. The scheduler fills those waits with the
other replies' work, so nothing here knows of a batch.
"""

import math
from collections.abc import Callable

from ..checks.base import Finding
from ..checks.layout import Part, has_label, is_header
from ..concepts.handling import MASK
from .asked import asked_subjects, decline_for
from .beam import best_passages
from .draft import Draft
from .facts import REPORT, given_in, is_documented, is_fact, wants_report
from .leaving import Mended, leave_out
from .pen import Pen
from .rewriting import Rewriting
from .scheduler import Steps
from .screening import screen
from .text import Offence
from .verdicts import member_before

MERITS = -1.4, -1.4, -2.4  # that a candidate needs, in each round
FEW = 2  # failed parts in a row, after which a list is likelier to go on failing than another round is
ROUNDS = 3  # of the search for a passage with the required words


class Search:
    def __init__(self, pen: Pen) -> None:
        self._pen, self._cues = pen, pen.cues

    def write_reply(self, draft: Draft, release: Callable[[Draft], None]) -> Steps[None]:
        """`release` gets the draft whenever more of it may have settled."""
        if (yield from screen(self._cues, draft, self._pen.share_passes)):
            return release(draft)
        while draft.unread() or not draft.has_ended:
            offence = yield from self._pen.write_sentence(draft, release)
            if not (offence or draft.unread()):
                return
            offences = [offence] if offence else (yield from self._pen.review(draft))
            offences.sort(key=lambda own: not own.ban.declines)
            if offences and (draft.request.by_word or offences[0].ban.declines):
                yield from self._pen.mend(draft, offences[0])
                offences = []
            while offences:
                draft, offence = yield from self._mend(draft, offences)
                offence = offence and (yield from self._pen.mend(draft, offence))
                offences = [offence] if offence else []
            if draft.given_up_at is None and draft.is_stuck:
                draft.give_up()
            if draft.request.guide.required and not _is_declined(draft):
                draft = yield from self._include_words(draft)
            draft.text.settle(draft.has_ended)
            release(draft)

    # Avoided subjects

    def _mend(self, draft: Draft, offences: list[Offence]) -> Steps[Mended]:
        """Decline a request for the subject itself, withhold a fact, and replace or leave out a choice."""
        offence = offences[0]
        for own in (own for own in offences if own.ban.term.handling.action == MASK):
            return draft, (yield from self._pen.withhold(draft, own, is_choice=True))
        if draft.decline is None and (message := draft.question()) is not None:
            draft.decline = yield from decline_for(self._cues, message)
            found, subjects = " ".join(draft.cause(own)[0] for own in offences), draft.request.guide.subjects
            asked = asked_subjects(self._cues, message, subjects, draft.text.bans, found)
            if not draft.text.has_answered and (yield from asked):
                return _ended(draft, offence, declines=True)
        for own in offences:
            if (yield from is_fact(self._cues, draft, own)):
                return (yield from self._withhold(draft, next(filter(_is_word, offences))))
        report = yield from wants_report(self._cues, draft)
        draft.has_failed |= not (draft.withheld or (report or 0) > REPORT)  # a hint would bend a report
        return (yield from self._replace(draft, offence))

    def _withhold(self, draft: Draft, offence: Offence) -> Steps[Mended]:
        """A list that the model has made itself reads better without an item than with a mask in it."""
        text = draft.text
        is_own = Part.of(text.string, text.next_sentence, offence.finding).is_item and not given_in(draft, offence)
        is_own &= not is_header(text.string, offence.finding.start)
        mended = (yield from leave_out(self._pen, draft, offence)) if is_own else None
        return mended or (draft, (yield from self._pen.withhold(draft, offence)))

    def _replace(self, draft: Draft, offence: Offence) -> Steps[Mended]:
        """Try candidates, then leaving it out, then the rounds that are left, and last leaving out more."""
        text, rewriting = draft.text, Rewriting(self._pen, draft, offence)
        is_unread = offence.finding.reason == "word"  # and yet all candidates will keep the sentence's start
        if is_unread and (earlier := (yield from member_before(self._cues, draft, rewriting.field))):
            return draft, earlier
        string = text.json_string(rewriting.field)
        is_opening = not text.has_said(text.position(rewriting.field))
        is_needed = is_opening or string or has_label(text.string, rewriting.field)
        first = 0 if not is_opening and is_documented(draft, offence) else len(MERITS) if is_needed else 1
        if best := (yield from rewriting.best(MERITS[:first])):
            return best, None
        if _is_word(offence) and (string or is_header(text.string, rewriting.field)):  # a line less would break these
            return draft, (yield from self._pen.withhold(draft, offence, is_choice=True))
        if string and string[0] < string[1]:
            whole = text.offence(Finding(*string, "topic"), offence.ban)
            return draft, (yield from self._pen.withhold(draft, whole, is_choice=True))
        is_brief = 0 < first < len(MERITS)  # there are rounds left, which may replace it
        if mended := (yield from leave_out(self._pen, draft, offence, FEW if is_brief else math.inf)):
            return mended
        if best := (yield from rewriting.best(MERITS[first:])):
            return best, None
        return ((yield from leave_out(self._pen, draft, offence)) if is_brief else None) or _ended(draft, offence)

    # Required words

    def _include_words(self, draft: Draft) -> Steps[Draft]:
        """Let the reply be, until it would end without its words or run out of room. Then search for a passage."""
        required, missing = draft.request.guide.required, draft.missing()
        assert required
        is_behind = missing and (draft.has_ended or draft.most - len(draft) < required.room_for(missing))
        if draft.text.has_called or not (is_behind or draft.is_cut):
            return draft
        base = draft.fork()
        if (start := draft.given_up_at) is None:
            start = max(draft.text.settled, draft.after_masks(len(draft)) if missing else 0)
            base.note(start, ", ".join(word.word for word in missing), "", "missing" if missing else "unfinished")
        base.rewind(start)
        if not base.missing():
            draft.give_up("unfinished")
            return draft
        for _ in range(ROUNDS):
            known = len(base.text.bans)
            for passage in (yield from best_passages(self._pen.scorer, base)):
                if (yield from self._passes(passage, base)):
                    passage.mark_searched(start)
                    return passage
            if len(base.text.bans) == known:
                break
        return draft

    def _passes(self, passage: Draft, base: Draft) -> Steps[bool]:
        """Pass its sentences. If one has a member of an avoided subject, the next round bans that."""
        while passage.unread():
            verdict = yield from self._pen.judge(passage)
            if verdict.offences:
                base.text.learn(verdict.members)
                return False
        return True


def _is_word(offence: Offence) -> bool:
    return offence.finding.reason not in ("topic", "echo")


def _is_declined(draft: Draft) -> bool:
    """Whether a rule that declines has ended it."""
    rules = {term.rule for term in draft.request.guide.decliners}
    return draft.given_up_at is not None and any(taken.term in rules for _, taken in draft.taken_back)


def _ended(draft: Draft, offence: Offence, declines: bool = False) -> Mended:
    draft.end_for(offence, declines)
    return draft, None
