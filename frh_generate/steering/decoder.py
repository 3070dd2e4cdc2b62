"""What every caller uses: it submits requests, runs passes, and takes each reply's settled tokens and its outcome."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..checks.base import CONTROL
from ..errors import ConceptError
from .checking import Found
from .conversations import Given
from .draft import Draft
from .lanes import Lane, Lanes, shared_length
from .outcome import Outcome, Status
from .pen import Pen
from .request import Request
from .scheduler import Scheduler, Steps
from .scoring import Scorer
from .search import Search
from .subjects.cues import Cues
from .writer import Writer


class Decoder:
    def __init__(self, lanes: Lanes, writer: Writer, cues: Callable[[Lane], Cues], is_traced: bool = False) -> None:
        """`cues` gives the reader's for a reply, which it reads beside that reply's prompt."""
        self._lanes, self._writer, self._cues = lanes, writer, cues
        self._scheduler, self._scorer = Scheduler(lanes), Scorer(lanes, writer, is_traced)
        self.run_until, self.step = self._scheduler.run_until, self._scheduler.step

    def submit(self, request: Request, begun: list[int] | None = None) -> "Reply":
        """It joins at the next pass, after any tokens that it has `begun` with."""
        draft = Draft(request, self._writer)
        if request.guide.required:
            request.guide.required.check_room(draft.most)
        draft.impose(begun or [])
        return self._start(draft, self._cues(request.prompt))

    def branch(self, reply: "Reply", tokens: list[int] | None = None, afresh: bool = False, **changes: Any) -> "Reply":
        """A new search from where a reply stands, or from other `tokens`, with some `changes` to its request.

        A generator can't be copied, so this is how a beam splits, and how a caller overrules a token. With `afresh`,
        what was refused after those tokens is forgotten.
        """
        draft = reply.draft.fork()
        draft.request = replace(draft.request, **changes)
        if tokens is not None:
            kept = shared_length(draft.text.tokens, tokens)
            if draft.given_up_at is not None and kept == draft.given_up_at < len(tokens):
                draft.taken_back = draft.taken_back[:-1]
            draft.rewind(kept)
            draft.impose(tokens[kept:])
        if afresh:
            draft.text.refusals.pop(len(draft), None)
        return self._start(draft, reply.cues)

    def _start(self, draft: Draft, cues: Cues) -> "Reply":
        reply = Reply(draft, cues)
        self._scheduler.add(reply.task(Search(Pen(self._lanes, self._scorer, cues))))
        return reply


class Reply:
    """A request under way. Callers read its `draft`, and never change it."""

    def __init__(self, draft: Draft, cues: Cues) -> None:
        self.draft, self.cues, self.settled = draft, cues, draft.text.settled
        self.is_over = False
        self.error: Exception | None = None  # which has ended this reply, and no other

    def task(self, search: Search) -> Steps[None]:
        steps = search.write_reply(self.draft, self._release)
        try:
            while not self.is_over:
                needs = [] if self._is_paused() else next(steps)
                yield [] if self._is_paused() else needs
        except StopIteration:
            pass
        except Exception as error:
            self.error = error
        self.is_over = True

    def cancel(self) -> None:
        """It leaves before the next pass."""
        self.is_over = True

    def has_settled(self, count: int) -> bool:
        """Whether it has so many tokens, or will get no more."""
        if self.error:
            raise self.error
        return self.settled >= count or self.is_over

    def token_at(self, position: int) -> int:
        """Past its end, that is the end token."""
        draft = self.draft
        if position < self.settled:
            return draft.text.tokens[position]
        if draft.is_full and draft.given_up_at is None and draft.text.tokens[-1] not in draft.setting.ends:
            room = draft.setting.room
            raise ConceptError(f"The text has filled the model's context of {room}. Lower max_new_tokens.")
        return draft.setting.end

    def outcome(self, row: int, count: int, answer: str | None = None) -> Outcome:
        """That of its first tokens, which a user sees as `answer`. A stop string can end a reply before we do."""
        draft = self.draft
        taken_back = tuple(taken for position, taken in draft.taken_back if position < count)
        status: Status = "unchanged"
        shown = draft.fork()
        shown.rewind(min(count, len(draft)))
        if draft.given_up_at is not None and draft.given_up_at < count:
            status = "cut" if draft.text.has_said(draft.given_up_at) and not draft.has_declined else "declined"
        elif draft.withheld and shown.text.masks():
            status = "masked"
        elif taken_back or any(record.is_steered for record in draft.records[:count]):
            status = "rewritten"
        reported: tuple[Found, ...] = ()
        if watch := draft.request.guide.watch:
            turns, request = draft.conversation()
            written = "" if shown.text.place.closer else CONTROL.sub("", shown.text.string[shown.text.begin :])
            reported = watch(Given(written if answer is None else answer, turns=turns, request=request))
        return Outcome(row, status, tuple(word.word for word in shown.missing()), taken_back, reported)

    def _release(self, draft: Draft) -> None:
        self.draft, self.settled = draft, draft.text.settled

    def _is_paused(self) -> bool:
        exchange = self.draft.request.exchange
        return exchange is not None and self.settled >= exchange.wanted
