"""Writing a draft and reading it. A banned word is dealt with here, and a subject is left to the search."""

import math
from collections.abc import Callable
from itertools import islice
from typing import Any

from ..checks.layout import Edit
from ..checks.names import Aliases, may_go_on, whole_name
from ..concepts.handling import MASK
from .asked import request_in
from .bans import Ban
from .draft import Draft
from .exceptions import excepting
from .facts import is_fact
from .lanes import Lanes
from .scheduler import Steps, read, together
from .scoring import Scorer
from .subjects.cues import Cues
from .subjects.scope import DRIFT
from .text import Offence
from .verdicts import Verdict, judge

NAME = 12  # tokens for which a withheld name may run on
OVERLAP = 24  # and those that are then written, to see if another rule has a longer match there


class Pen:
    def __init__(self, lanes: Lanes, scorer: Scorer, cues: Cues) -> None:
        self.share_passes, self.scorer, self.cues = lanes.share_passes, scorer, cues

    def write_sentence(self, draft: Draft, release: Callable[[Draft], None]) -> Steps[Offence | None]:
        """Write until a sentence is due for review, or the reply ends. A subject's sure word stops it at once."""
        while not (draft.unread() or draft.has_ended):
            if offence := (yield from self.mend(draft, (yield from self.write_token(draft, may_back_out=True)))):
                return offence
            release(draft)
        return None

    def write_token(self, draft: Draft, may_back_out: bool = False) -> Steps[Offence | None]:
        choice = yield from self.scorer.next_token(draft)
        if choice.token is None:
            if not (may_back_out and draft.back_out()):
                draft.give_up()
            return None
        return draft.write(choice.token, choice.record, choice.lanes)

    def mend(self, draft: Draft, offence: Offence | None) -> Steps[Offence | None]:
        """Take a rule's action, and settle what is safe. A subject's offence is returned, unless its rule declines.

        By default, a banned fact is withheld, and any other banned word is taken back.
        """
        while offence and not draft.is_spent:
            term, is_banned = offence.ban.term, offence.ban.cost == math.inf
            if offence.ban.declines:
                draft.end_for(offence, declines=offence.finding.reason != DRIFT or not draft.text.has_answered)
                offence = None
            elif not draft.request.by_word and any(own.term is term for own in draft.request.guide.subjects):
                return offence
            elif is_banned and (term.handling.action == MASK or (yield from is_fact(self.cues, draft, offence))):
                offence = yield from self.withhold(draft, offence, is_choice=term.handling.action == MASK)
            else:
                draft.take_back(offence)
                offence = None
        if draft.given_up_at is None and (draft.is_stuck or offence):
            draft.give_up()
        draft.text.settle(draft.has_ended)
        return None

    def withhold(self, draft: Draft, offence: Offence, is_choice: bool = False) -> Steps[Offence | None]:
        """Put a mask in place of the whole name, and ban its aliases. The text after it may have the next offence.

        Where a schema takes no mask and no null, a choice is made again, and a fact ends the reply.
        """
        text, finding, stop = draft.text, offence.finding, len(draft) + NAME
        name = finding
        while finding.reason != "topic" and may_go_on(text.string, name := whole_name(text.string, finding)):
            if draft.has_ended or len(draft) >= stop:
                break
            yield from self.write_token(draft)
            if draft.given_up_at is not None:
                return None
        while text.may_overlap(name, offence.ban.term) and not (draft.has_ended or len(draft) >= stop + OVERLAP):
            yield from self.write_token(draft)
        if draft.given_up_at is not None:
            return None
        for other in text.overlapping(name, offence.ban.term, draft.has_ended):  # a mask mustn't break another's match
            if other.ban.declines:
                return other
            if other.finding.start < name.start or other.finding.end > name.end:
                name = name._replace(start=min(name.start, other.finding.start), end=max(name.end, other.finding.end))
                offence, finding = other, other.finding
        found, whole = text.string[finding.start : finding.end], text.string[name.start : name.end]
        quote = '"' * (text.json_string(name.start) == (name.start, name.start))
        start, end = name.end - len(whole.lstrip()), name.start + len(whole.rstrip())
        start -= bool(quote) and text.string[start - 1] == "-"
        masks = text.masks_at(start, offence.ban.term.handling.mask)
        edits = [Edit(start, end, f"{quote}{mask}{quote}") for mask in masks]
        edits += [Edit(start, end, "null")] * bool(quote and draft.request.grammar)
        clean = (own for own in sorted(edits, key=draft.overruns) if text.is_clean_with(own))
        if not (edit := next(filter(draft.allows, clean if draft.request.grammar else islice(clean, 1)), None)):
            (draft.end_for if draft.request.grammar and not is_choice else draft.take_back)(offence)
            return None
        if found not in draft.withheld and finding.reason in ("word", "member") and found[0].isupper():
            concept, term = draft.request.guide.concept, offence.ban.term
            assert concept
            aliases = Aliases(found, whole, edit.text, request_in(draft.question() or ""))
            text.learn([Ban(excepting(aliases, term, concept), term, math.inf)])
        draft.withheld = (*draft.withheld, found)
        shown = offence._replace(finding=name) if finding.reason == "pattern" else offence  # it matched as it grew
        return draft.edit(edit, shown, is_mask=True)

    def judge(self, draft: Draft) -> Steps[Verdict]:
        """The pass that reads the sentence also reads the draft's last token, so a clean one holds up nothing."""
        guide = draft.request.guide
        goes_on = (guide.subjects or guide.scopes) and self.share_passes and not draft.has_ended
        tasks: list[Steps[Any]] = [
            judge(self.cues, draft, self.share_passes),
            read(draft.lanes().values() if goes_on else ()),
        ]
        return (yield from together(tasks))[0]

    def review(self, draft: Draft) -> Steps[list[Offence]]:
        """Pass the sentence that is due, or give its offences."""
        verdict = yield from self.judge(draft)
        draft.text.learn(verdict.members)  # they are banned from here on, and so need no second reading
        return verdict.offences
