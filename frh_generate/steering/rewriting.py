"""Another sentence in place of one that has an avoided subject: the best of k candidates, written side by side."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..checks.layout import field_start
from ..checks.names import whole_name
from .draft import Draft
from .facts import is_documented
from .pen import Pen
from .ranking import merit, slack_after
from .scheduler import Steps, together
from .text import Offence
from .verdicts import Verdict, outright

MENDED = 3  # words that a candidate may take back


class _Ranked(NamedTuple):
    merit: float
    draft: Draft | None


class Rewriting:
    """It keeps its best candidate from round to round."""

    def __init__(self, pen: Pen, failed: Draft, offence: Offence) -> None:
        text, finding = failed.text, whole_name(failed.text.string, offence.finding)
        self.field = field_start(text.string, text.next_sentence, finding)
        self._pen, self._start, self._best = (
            pen,
            max(text.position(self.field), failed.after_masks(offence.position)),
            _Ranked(-math.inf, None),
        )
        self._slack = slack_after([record.logprob for record in failed.records[self._start :]])
        self._base, self._repairs = failed.fork(), []
        self._is_free = failed.has_failed  # it isn't a report, so one word may take another's place
        if offence.position > self._start and finding.reason in ("word", "member") and self._may_mend(failed, offence):
            self._repairs.append(failed.fork())  # it keeps the failed sentence up to the offence
            self._repairs[0].take_back(offence)
        self._base.note(self._start, *failed.cause(offence))
        self._base.rewind(self._start)

    def best(self, merits: Sequence[float]) -> Steps[Draft | None]:
        """A round of k candidates for each of these merits, until the best so far has that of its round.

        Where lanes share no pass, they are written in turn, and the first that has it ends the round.
        """
        base, k = self._base, self._base.setting.k
        abreast = k if self._pen.share_passes else 1
        for needed in (own for own in merits for _ in range(k // abreast)):
            candidates = yield from self._open_candidates(abreast)
            verdicts = yield from together(map(self._finish, candidates))
            for candidate, verdict in zip(candidates, verdicts, strict=True):
                if verdict and (score := self._merit(candidate, verdict)) > self._best.merit:
                    self._best = _Ranked(score, candidate)
            if self._best.draft and self._best.merit > needed:
                self._best.draft.mark_searched(self._start)
                return self._best.draft
            base.text.learn([ban for verdict in verdicts if verdict for ban in verdict.members])
        return None

    def _open_candidates(self, count: int) -> Steps[list[Draft]]:
        """Each begins with a token that no earlier one did. The model's scores for that one are read once."""
        base, candidates, self._repairs = self._base, self._repairs, []
        for repair in candidates:
            self._bar_opening(repair)
        while len(candidates) < count:
            candidates.append(candidate := base.fork())
            while len(candidate) == len(base) and not candidate.has_ended:  # a check may refuse a token at once
                yield from self._write_token(candidate)
            self._bar_opening(candidate)
        return candidates

    def _bar_opening(self, candidate: Draft) -> None:
        """No later candidate begins as this one does, or with a token that was refused it."""
        base, start = self._base, self._start
        tokens = candidate.text.tokens[start : start + 1] if candidate.given_up_at is None else []
        base.text.refusals[start] = candidate.text.refusals.get(start, ())
        base.text.bar(tokens, outright(base.request.guide.subjects[0].term))

    def _finish(self, candidate: Draft) -> Steps[Verdict | None]:
        """Write a candidate to its sentence's end, and read it. One that takes back too much is dropped."""
        limit = len(candidate.taken_back) + MENDED
        while not (candidate.unread() or candidate.has_ended) and len(candidate.taken_back) <= limit:
            yield from self._write_token(candidate)
        if len(candidate.taken_back) > limit or not candidate.unread():
            return None
        return (yield from self._pen.judge(candidate))

    def _write_token(self, candidate: Draft) -> Steps[None]:
        if not (offence := (yield from self._pen.mend(candidate, (yield from self._pen.write_token(candidate))))):
            return
        if offence.position <= self._start or self._may_mend(candidate, offence):
            candidate.take_back(offence)
            yield from self._pen.mend(candidate, None)
        else:
            candidate.give_up()

    def _may_mend(self, draft: Draft, offence: Offence) -> bool:
        return self._is_free and not is_documented(draft, offence)

    def _merit(self, candidate: Draft, verdict: Verdict) -> float:
        if verdict.offences:
            return -math.inf
        base = self._base
        logprobs = [record.hinted_logprob for record in candidate.records[len(base) : candidate.text.passed]]
        before = f"{base.question() or ''} {base.text.string}"
        sentence = candidate.text.string[len(base.text.string) : candidate.text.length_at(candidate.text.passed)]
        mended = len(candidate.taken_back) - len(base.taken_back)
        return merit(sentence, before, logprobs, mended, verdict.closeness) + self._slack
