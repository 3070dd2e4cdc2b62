"""Reading a request before anything is written, for the rules that decline it."""

from typing import Any

from ..concepts.handling import DECLINE
from .asked import asked_subjects, decline_for
from .draft import Draft
from .scheduler import Steps, read, together
from .subjects.cues import Cues
from .subjects.scope import OFF, is_plain, screened


def screen(cues: Cues, draft: Draft, share_passes: bool) -> Steps[bool]:
    """Whether it is declined, in which case the draft has ended. The same pass reads the prompt."""
    guide = draft.request.guide
    subjects = [avoided for avoided in guide.subjects if avoided.term.handling.action == DECLINE]
    if draft.refusers is None and (guide.scopes or subjects):
        turns, request = draft.conversation()
        tasks: list[Steps[Any]] = [
            screened(cues, guide.scopes, turns, request),
            asked_subjects(cues, draft.question() or "", subjects, draft.text.bans),
            is_plain(cues, guide.scopes if draft.text.opens_freely else (), turns, request),
            read(draft.lanes().values() if share_passes else ()),
        ]
        scores, asked, may_open_freely, _ = yield from together(tasks)
        draft.text.opens_freely &= may_open_freely
        refusers = [score.term for score in (*asked, *scores) if score.margin > 0]
        if refusers and not (guide.fallback or refusers[0] in guide.fallbacks):
            draft.decline = yield from decline_for(cues, request)
        draft.refusers = refusers
    if draft.refusers and draft.given_up_at is None:
        _decline(draft)
    return bool(draft.refusers)


def _decline(draft: Draft) -> None:
    """A caller may have taken some of the fallback already. After tokens of its own, only the end follows."""
    assert draft.refusers
    taken, rule, draft.taken_back = list(draft.text.tokens), draft.refusers[0], []
    draft.rewind(0)
    draft.note(0, "", rule.rule, OFF)
    draft.give_up(declines=True, rule=rule)
    if draft.text.tokens[: len(taken)] != taken:
        draft.rewind(0)
        draft.impose([*taken, draft.setting.end])
        draft.given_up_at = len(taken)
