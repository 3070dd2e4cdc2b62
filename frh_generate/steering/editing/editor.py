"""The search over sentences: pass one, or take it back and keep the best of k others."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..draft import Draft, Logprob
from ..fallback import declining
from ..lanes import Lanes
from ..reply import Offence, Refusal
from ..subjects.reader import SubjectReader
from ..writer import Setting
from .ranking import merit, slack_after
from .verdicts import Verdict, asking_by_name, judge, outright

ROUNDS = 3  # of k candidates, for a reply that has said nothing yet. Any other gets one, and may then end.
MENDED = 4  # words that a candidate may take back
# The merit that a candidate needs: for a question that names the subject, in general, and in the last round.
NAMED, GOOD, BARELY = -0.5, -1.2, -2.0


class _Rewrite(NamedTuple):
    draft: Draft  # taken back to the sentence's start
    repair: Draft | None  # the failed sentence, taken back only to its offence
    is_named: bool  # the user asked for the subject itself, so a reply that is forced away from it would be false
    slack: float  # merit for every candidate, where the failed sentence was itself unlikely, as a story's is
    best: tuple[float, Draft | None] = (-math.inf, None)  # of the earlier rounds' candidates, after its merit


class Editor:
    def __init__(self, setting: Setting, lanes: Lanes, reader: SubjectReader, step: Callable[..., object]) -> None:
        self._setting, self._lanes, self._reader, self._step = setting, lanes, reader, step
        self._abreast = setting.k if lanes.share_passes else 1  # candidates that are written at a time

    def review(self, drafts: list[Draft]) -> None:
        """Each draft's next sentence is passed, or replaced by the best acceptable candidate, or its reply ends."""
        failed = {}
        for draft, verdict in judge(self._reader, drafts).items():
            draft.reply.learn(verdict.members)  # they are banned from here on, and so need no second reading
            if verdict.offences and draft.goes_by_word:
                draft.take_back(verdict.offences[0])
            elif verdict.offences:
                failed[draft] = verdict.offences[0]
        named = asking_by_name(self._reader, [draft for draft in failed if not _has_answer(draft)])
        rewrites = [self._take_back(draft, offence, draft in named) for draft, offence in failed.items()]
        for tried in range(self._abreast, ROUNDS * self._setting.k + 1, self._abreast):
            rewrites = self._attempt(rewrites, tried)
        for draft in drafts:
            if draft.given_up_at is None and draft.is_stuck:
                draft.give_up()

    def _take_back(self, draft: Draft, offence: Offence, is_named: bool) -> _Rewrite:
        start, repair = draft.reply.first_word(), None
        slack = slack_after([draft.logprobs.get(position, Logprob()).plain for position in range(start, len(draft))])
        is_word = offence.finding.reason in ("word", "member")
        if is_word and offence.position > start and self._setting.k > 1 and not is_named:
            repair = _candidate(draft)
            repair.take_back(offence)
            repair.rewrite_from(start)
        draft.note(offence, start)
        draft.rewind(start)
        draft.rewrite_from(start if self._lanes.share_passes or not is_named else None)  # see `_merit`
        if draft.question is not None and draft.fallback is None:
            draft.fallback = declining(draft.reply.bans, self._setting.head.vocabulary)
        return _Rewrite(draft, repair, is_named, slack)

    def _attempt(self, rewrites: list[_Rewrite], tried: int) -> list[_Rewrite]:
        """Write more candidates, so that each has had so many. Returns those that need yet more."""
        ends_round, is_last = tried % self._setting.k == 0, tried == ROUNDS * self._setting.k
        candidates = self._begun(rewrites)
        limits = {c: len(c.taken_back) + MENDED * (not r.is_named) for r, own in candidates.items() for c in own}
        verdicts, later = judge(self._reader, self._finished(limits)), []
        for rewrite, own in candidates.items():
            draft, read = rewrite.draft, {candidate: verdicts[candidate] for candidate in own if candidate in verdicts}
            ranked = [(_merit(rewrite, candidate, verdict), candidate) for candidate, verdict in read.items()]
            best = merit_of_best, winner = max([rewrite.best, *ranked], key=lambda pair: pair[0])
            if winner is not None and merit_of_best > (NAMED if rewrite.is_named else BARELY if is_last else GOOD):
                draft.become(winner)
                draft.rewrite_from(None)
            elif is_last or (ends_round and (rewrite.is_named or _has_answer(draft))):
                draft.give_up()
            else:
                draft.reply.learn([ban for verdict in read.values() for ban in verdict.members])
                later.append(rewrite._replace(repair=None, best=best))
        return later

    def _begun(self, rewrites: list[_Rewrite]) -> dict[_Rewrite, list[Draft]]:
        """The next candidates for each. One may be the repair, and each has a first token that no earlier one had."""
        self._lanes.read([lane for r in rewrites for lane in (r.draft.lane, r.draft.lane_with_hint()) if lane])
        candidates = {rewrite: [rewrite.repair] if rewrite.repair else [] for rewrite in rewrites}
        for draft, repair, *_ in rewrites:
            if repair:
                repair.share_hint(draft)
                _bar_opening(draft, repair)
        while short := [rewrite for rewrite, own in candidates.items() if len(own) < self._abreast]:
            self._step(new := [_candidate(rewrite.draft) for rewrite in short])  # which needs no pass of the model
            for rewrite, candidate in zip(short, new, strict=True):
                candidates[rewrite].append(candidate)
                _bar_opening(rewrite.draft, candidate)
        return candidates

    def _finished(self, limits: dict[Draft, int]) -> list[Draft]:
        """Write the candidates in one batch, each to its sentence's end. One that takes back too much is dropped."""
        while True:
            alive = [c for c, limit in limits.items() if c.given_up_at is None and len(c.taken_back) <= limit]
            if not (going := [candidate for candidate in alive if not (candidate.is_due or candidate.has_ended)]):
                return [candidate for candidate in alive if candidate.is_due]
            self._step([candidate for candidate in going if len(candidate) in candidate.reply.refusals] or going)


def _candidate(draft: Draft) -> Draft:
    candidate = draft.copy()
    candidate.goes_by_word = True
    return candidate


def _bar_opening(draft: Draft, candidate: Draft) -> None:
    """No later candidate begins as this one does, or with a token that was refused it."""
    start, reply = len(draft), candidate.reply
    tokens = reply.tokens[start : start + 1] if candidate.given_up_at is None else []
    used = (Refusal(token, outright(draft.avoided[0].term), None) for token in tokens)
    draft.reply.refusals[start] = (*reply.refusals.get(start, ()), *used)


def _merit(rewrite: _Rewrite, candidate: Draft, verdict: Verdict) -> float:
    """Where the user asked for the subject, only what the model might have said without the hint can be true."""
    if verdict.offences:
        return -math.inf
    draft = rewrite.draft
    pairs = [candidate.logprobs[position] for position in range(len(draft), candidate.reply.passed)]
    logprobs = [pair.plain if rewrite.is_named else pair.hinted for pair in pairs]
    context = f"{draft.question or ''} {draft.reply.text}"
    return merit(verdict.sentence, context, logprobs, verdict.closeness) + rewrite.slack


def _has_answer(draft: Draft) -> bool:
    return draft.reply.has_said(draft.reply.passed)
