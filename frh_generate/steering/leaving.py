"""Leaving out what can't be mended. The model writes on as if it had said it, and the text then closes up."""

import math
from dataclasses import replace

from ..checks.layout import Part, field_start, has_label
from .draft import Draft
from .pen import Pen
from .scheduler import Steps
from .text import HELD, Offence

SKIPPED = HELD * 2 // 3  # tokens that may be written in search of the next acceptable sentence

Mended = tuple[Draft, Offence | None]  # with the next offence, if an edit has come upon one


def leave_out(pen: Pen, failed: Draft, offence: Offence, most: float = math.inf) -> Steps[Mended | None]:
    """The draft without the offence's part and any failed ones just after it, and the next offence in that draft.

    None if nothing acceptable follows within `most` parts, or if only an introduction would be left.
    """
    ahead, stop = failed.fork(), len(failed) + SKIPPED
    ahead.request, text = replace(failed.request, limit=failed.request.limit + SKIPPED), ahead.text
    first = part = Part.of(text.string, text.next_sentence, offence.finding)
    later: Offence | None = offence
    end = parts = 0
    while later:
        if (parts := parts + 1) > most:
            return None
        while (found := part.end(text.string, later.finding.end, ahead.has_ended)) is None and len(ahead) < stop:
            yield from pen.write_token(ahead)
        if found is None or ahead.given_up_at is not None:
            return None
        text.pass_to(end := found)
        later = yield from _next_offence(pen, ahead)
        if ahead.given_up_at is not None:
            return None
        if later:
            part, field = Part.of(text.string, end, later.finding), field_start(text.string, end, later.finding)
            if part.start > end or has_label(text.string, field):  # it has something to keep, so it gets its own turn
                break
    edit = first.closed_up(text.string, end, text.length_at(text.settled))
    ahead.request = failed.request
    if not ahead.allows(edit):
        return None
    is_last = not any(map(str.isalnum, text.string[end:]))
    later = ahead.edit(edit, offence)
    return None if is_last and not text.has_answer(len(ahead)) else (ahead, later)


def _next_offence(pen: Pen, draft: Draft) -> Steps[Offence | None]:
    """Write the next sentence, with nothing mended or settled, and give the first offence of a subject in it."""
    terms = [avoided.term for avoided in draft.request.guide.subjects]
    while not (draft.unread() or draft.has_ended):
        if offence := (yield from pen.write_token(draft)):
            return offence if offence.ban.term in terms else None
    return next(iter((yield from pen.review(draft))), None) if draft.unread() else None
