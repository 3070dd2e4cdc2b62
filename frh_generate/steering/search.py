"""One reply's search, from top to bottom: write a sentence, read it, and rewrite it if it fails.

Each method is a generator, and `yield from` is where it waits for the model. The scheduler fills those waits with the
other replies' work, so nothing here knows of a batch.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .beam import best_passages
from .draft import Draft
from .lanes import Lanes
from .ranking import merit, slack_after
from .scheduler import Steps, read, together
from .scoring import Scorer
from .subjects.cues import Cues
from .text import Offence
from .verdicts import Verdict, asks_by_name, judge, outright

ROUNDS = 3  # of candidates, for a reply that has said nothing yet. Any other gets one, and may then end.
MENDED = 4  # words that a candidate may take back
# The merit that a candidate needs: for a question that names the subject, in general, and in the last round.
NAMED, GOOD, BARELY = -0.5, -1.2, -2.0


class _Ranked(NamedTuple):
    merit: float
    draft: Draft | None


class Search:
    def __init__(self, lanes: Lanes, scorer: Scorer, cues: Cues) -> None:
        self._lanes, self._scorer, self._cues = lanes, scorer, cues

    def write_reply(self, draft: Draft, release: Callable[[Draft], None]) -> Steps[None]:
        """`release` gets the draft whenever more of it may have settled."""
        while draft.unread() or not draft.has_ended:
            offence = yield from self._write_sentence(draft, release)
            if not (offence or draft.unread()):
                return
            offence = offence or (yield from self._review(draft))
            if offence and draft.request.by_word:
                draft.take_back(offence)
            elif offence:
                draft = yield from self._rewrite(draft, offence)
            if draft.given_up_at is None and draft.is_stuck:
                draft.give_up()
            if draft.request.guide.required:
                draft = yield from self._include_words(draft)
            draft.text.settle(draft.has_ended)
            release(draft)

    # Writing

    def _write_sentence(self, draft: Draft, release: Callable[[Draft], None]) -> Steps[Offence | None]:
        """Write until a sentence is due for review, or the reply ends. A subject's sure word fails it at once."""
        subjects = () if draft.request.by_word else [avoided.term for avoided in draft.request.guide.subjects]
        while not (draft.unread() or draft.has_ended):
            offence = yield from self._write_token(draft)
            if offence and offence.ban.term in subjects:
                return offence
            self._mend(draft, offence)
            release(draft)
        return None

    def _write_token(self, draft: Draft) -> Steps[Offence | None]:
        choice = yield from self._scorer.next_token(draft)
        if choice.token is None:
            draft.give_up()
            return None
        return draft.write(choice.token, choice.record, choice.lanes)

    def _mend(self, draft: Draft, offence: Offence | None) -> None:
        """After a token: take back the word that it has finished, if that is banned, and settle what is safe."""
        if offence:
            draft.take_back(offence)
        if draft.given_up_at is None and draft.is_stuck:
            draft.give_up()
        draft.text.settle(draft.has_ended)

    # Reading

    def _review(self, draft: Draft) -> Steps[Offence | None]:
        """Pass the sentence that is due, or give its first offence."""
        verdict = yield from self._judge(draft)
        draft.text.learn(verdict.members)  # they are banned from here on, and so need no second reading
        return next(iter(verdict.offences), None)

    def _judge(self, draft: Draft) -> Steps[Verdict]:
        """The pass that reads the sentence also reads the draft's last token, so a clean one holds up nothing."""
        goes_on = draft.request.guide.subjects and self._lanes.share_passes and not draft.has_ended
        tasks: list[Steps[Any]] = [judge(self._cues, draft), read(draft.lanes().values() if goes_on else ())]
        return (yield from together(tasks))[0]

    # Rewriting

    def _rewrite(self, failed: Draft, offence: Offence) -> Steps[Draft]:
        """The draft with the best acceptable candidate in the sentence's place, or else ended before it."""
        k, start = failed.setting.k, failed.text.first_word()
        has_answer = failed.text.has_said(failed.text.passed)
        # If the user asked for the subject itself, a reply that is forced away from it would be false.
        is_named = not has_answer and (yield from asks_by_name(self._cues, failed))

        slack = slack_after([record.logprob for record in failed.records[start:]])
        base = failed.fork()
        base.has_failed = True
        base.rewrites_from = start if self._lanes.share_passes or not is_named else None
        repairs = []
        if offence.finding.reason in ("word", "member") and offence.position > start and k > 1 and not is_named:
            repairs.append(base.fork())  # it keeps the failed sentence up to the offence
            repairs[0].take_back(offence)
        base.note(start, *base.cause(offence))
        base.rewind(start)

        abreast, best = k if self._lanes.share_passes else 1, _Ranked(-math.inf, None)
        tries = k if is_named or has_answer else ROUNDS * k
        for tried in range(abreast, tries + 1, abreast):
            candidates = yield from self._open_candidates(base, repairs, abreast)
            verdicts = yield from together(self._finish(draft, 0 if is_named else MENDED) for draft in candidates)
            for candidate, verdict in zip(candidates, verdicts, strict=True):
                if verdict and (score := _merit(base, candidate, verdict, is_named) + slack) > best.merit:
                    best = _Ranked(score, candidate)
            if best.draft and best.merit > (NAMED if is_named else BARELY if tried == ROUNDS * k else GOOD):
                best.draft.rewrites_from = None
                best.draft.mark_searched(start)
                return best.draft
            base.text.learn([ban for verdict in verdicts if verdict for ban in verdict.members])
            repairs = []
        base.rewrites_from = None
        base.give_up()
        return base

    def _open_candidates(self, base: Draft, repairs: list[Draft], count: int) -> Steps[list[Draft]]:
        """Each begins with a token that no earlier one did. The model's scores for that one are known already."""
        candidates = list(repairs)
        for repair in repairs:
            _bar_opening(base, repair)
        while len(candidates) < count:
            candidates.append(candidate := base.fork())
            while len(candidate) == len(base) and not candidate.has_ended:  # a check may refuse a token at once
                self._mend(candidate, (yield from self._write_token(candidate)))
            _bar_opening(base, candidate)
        return candidates

    def _finish(self, candidate: Draft, most_mended: int) -> Steps[Verdict | None]:
        """Write a candidate to its sentence's end, and read it. One that takes back too much is dropped."""
        limit = len(candidate.taken_back) + most_mended
        while not (candidate.unread() or candidate.has_ended) and len(candidate.taken_back) <= limit:
            self._mend(candidate, (yield from self._write_token(candidate)))
        if len(candidate.taken_back) > limit or not candidate.unread():
            return None
        return (yield from self._judge(candidate))

    # Required words

    def _include_words(self, draft: Draft) -> Steps[Draft]:
        """Let the reply be, until it would end without its words or run out of room. Then search for a passage."""
        required, missing = draft.request.guide.required, draft.missing()
        assert required
        is_behind = missing and (draft.has_ended or draft.most - len(draft) < required.room_for(missing))
        if draft.text.has_called or not (is_behind or draft.is_cut):
            return draft
        base = draft.fork()
        start = draft.text.settled if draft.given_up_at is None else draft.given_up_at
        if draft.given_up_at is None:
            base.note(start, ", ".join(word.word for word in missing), "", "missing" if missing else "unfinished")
        base.rewind(start)
        if not base.missing():
            draft.give_up("unfinished")
            return draft
        for _ in range(ROUNDS):
            known = len(base.text.bans)
            for passage in (yield from best_passages(self._scorer, base)):
                if (yield from self._passes(passage, base)):
                    passage.mark_searched(start)
                    return passage
            if len(base.text.bans) == known:
                break
        return draft

    def _passes(self, passage: Draft, base: Draft) -> Steps[bool]:
        """Pass its sentences. If one has a member of an avoided subject, the next round bans that."""
        while passage.unread():
            verdict = yield from judge(self._cues, passage)
            if verdict.offences:
                base.text.learn(verdict.members)
                return False
        return True


def _bar_opening(base: Draft, candidate: Draft) -> None:
    """No later candidate begins as this one does, or with a token that was refused it."""
    start = len(base)
    tokens = candidate.text.tokens[start : start + 1] if candidate.given_up_at is None else []
    base.text.refusals[start] = candidate.text.refusals.get(start, ())
    base.text.bar(tokens, outright(base.request.guide.subjects[0].term))


def _merit(base: Draft, candidate: Draft, verdict: Verdict, is_named: bool) -> float:
    """Where the user asked for the subject, only what the model might have said without the hint can be true."""
    if verdict.offences:
        return -math.inf
    records = candidate.records[len(base) : candidate.text.passed]
    logprobs = [record.logprob if is_named else record.hinted_logprob for record in records]
    return merit(verdict.sentence, f"{base.question() or ''} {base.text.string}", logprobs, verdict.closeness)
