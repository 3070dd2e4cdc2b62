"""One text being written for a request: its checked text, its rule's states and its lanes."""

import copy
import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..checks.base import CONTROL
from ..checks.layout import Edit
from ..checks.names import whole_name
from ..checks.required import Required, missing
from ..checks.sentences import Span, ends_sentence
from ..concepts import handling
from ..concepts.term import Term
from ..head.chat import Turn
from ..memo import remembered
from .fallback import DECLINE, Fallback, declining
from .lanes import Lane, shared_length
from .request import Request
from .sampler import Position
from .subjects.cues import ROOM
from .text import HELD, Offence, Text
from .trace import Candidate, TakenBack
from .writer import RULED_OUT, Writer

TRIES = 32  # tokens that may be refused in one place
SPARE = 256  # tokens that a reply may take back in all, beside two for each that it has

# A draft's lanes: the text itself, the same after the hint, and the same after the operator's rule.
PLAIN, HINTED, RULED = "plain", "hinted", "ruled"


class Record(NamedTuple):
    """How a token came to be written."""

    logprob: float = 0.0  # as the model gave it
    hinted_logprob: float = 0.0
    is_steered: bool = False  # the model alone would have written another
    is_searched: bool = False  # it won as part of a sentence, and not by its own score
    candidates: tuple[Candidate, ...] = ()  # for a trace
    is_edited: bool = False  # it is a mask, or stands where an edit has moved it
    seen: tuple[int, ...] | None = None  # what the model reads in its place, if it is part of a mask


class Draft:
    def __init__(self, request: Request, writer: Writer) -> None:
        guide, prompt = request.guide, _prompt_of(request)
        self.request, self._writer, self.setting = request, writer, writer.setting
        self.text = Text.of(
            guide, self.setting.head.vocabulary, prompt, request.grammar.schema if request.grammar else None
        )
        self.records: list[Record] = []  # one for each token
        self.taken_back: list[tuple[int, TakenBack]] = []  # each with its position
        self.given_up_at: int | None = None  # where the search stopped, and the fallback or the end follows
        self.has_declined = False  # the fallback stands there
        self.has_failed = False  # a choice has had an avoided subject, so the model is told the rule from here on
        self.withheld: tuple[str, ...] = ()  # the facts that have been masked
        self.report: float | None = None  # what `wants_report` has read in the request
        self.decline: str | None = None  # a chat's own fallback, once a sentence has had an avoided subject
        self.refusers: list[Term] | None = None  # the rules that decline the request, once that has been read
        self.leaks = 0  # members that were found among tokens which the caller had already taken
        self._hint = guide.hint_for(prompt)
        self._lanes: dict[str, Lane | None] = {PLAIN: request.prompt.fork()}
        self._states: list[Any] = [writer.start(guide.concept, prompt) if guide.concept else None]
        self._spent = 0  # tokens that were taken back

    def __len__(self) -> int:
        return len(self.text.tokens)

    def __bool__(self) -> bool:
        return True

    def fork(self) -> "Draft":
        fork = copy.copy(self)
        lanes = {name: lane and lane.fork() for name, lane in self._lanes.items()}
        vars(fork).update(text=self.text.copy(), records=list(self.records), _lanes=lanes, _states=list(self._states))
        return fork

    # Where it stands

    @property
    def most(self) -> float:
        """The tokens that it may have."""
        return min(self.request.limit, self.setting.room - len(self.request.prompt))

    @property
    def is_full(self) -> bool:
        """Whether the model can't read it, and so can't go on."""
        return len(self.request.prompt) + max(len(self), len(self.seen())) > self.setting.room

    @property
    def has_ended(self) -> bool:
        is_at_limit = len(self) >= self.request.limit or self.is_full
        return self.given_up_at is not None or is_at_limit or not self.setting.ends.isdisjoint(self.text.tokens[-1:])

    @property
    def is_cut(self) -> bool:
        """Whether it has run out of room in the middle of a sentence, which has been passed."""
        is_stopped = self.has_ended and self.given_up_at is None and self.text.tokens[-1] not in self.setting.ends
        return is_stopped and self.text.passed == len(self) and not ends_sentence(self.text.string)

    @property
    def is_stuck(self) -> bool:
        """Whether the budget is spent, or the reply has come out empty where there is a fallback."""
        text = self.text
        if self.has_ended and text.refusals and not (text.has_said(len(self)) or self.unread()) and self._fallback():
            return True
        tries, unsettled = len(text.refusals.get(len(self), ())), len(self) - text.settled
        return tries >= TRIES or unsettled > HELD or self.is_spent

    @property
    def is_spent(self) -> bool:
        return self._spent > SPARE + 2 * len(self)

    @property
    def is_steered(self) -> bool:
        return any(record.is_steered for record in self.records)

    def unread(self) -> Span | None:
        """The next sentence that is finished, and that must be reviewed before the draft goes on."""
        return self.text.unread(self.has_ended) if self.given_up_at is None else None

    def missing(self) -> list[Required]:
        required = self.request.guide.required
        return missing(required.words, self.text.string, self.text.begin) if required else []

    def question(self) -> str | None:
        """The user's last message, if the prompt is a chat."""
        vocabulary, request = self.setting.head.vocabulary, self.request

        def last_message() -> str | None:
            return vocabulary.chat.last_message(_prompt_of(request), vocabulary.tokens, len(request.prompt))

        return remembered(request.prompt, "question", last_message)

    def conversation(self) -> tuple[list[Turn], str]:
        """The turns before the request, and the request. A prompt that is no chat is all request."""
        chat, tokens = self.setting.head.vocabulary.chat, self.setting.head.vocabulary.tokens

        def conversation() -> tuple[list[Turn], str]:
            prompt = _prompt_of(self.request)
            if found := chat.conversation(prompt, tokens):
                return found
            return [], tokens.text(*(token for token in prompt if token not in tokens.special))

        return remembered(self.request.prompt, "conversation", conversation)

    def prompt_text(self) -> str:
        tokens = self.setting.head.vocabulary.tokens
        return remembered(self.request.prompt, "text", lambda: tokens.text(*_prompt_of(self.request)))

    def slots_needed(self) -> int:
        """About the most tokens that its lanes and their forks will hold at once, beyond the prompt."""
        guide, prompt, count = self.request.guide, _prompt_of(self.request), int(self.request.limit)
        hinted = self._hint and self._hint.against().placed(prompt, self.setting.head.vocabulary)
        hinted_part = len(hinted) - shared_length(hinted, prompt) + count if hinted else 0
        forks = (4 if guide.required else 2) * self.setting.k * bool(guide.concept)
        each_fork = min(count, HELD // 3) if guide.reviews_sentences else 1
        return count + hinted_part + forks * each_fork + (ROOM // 2 if guide.subjects or guide.scopes else 0)

    # What its next token is chosen from

    @property
    def hides_masks(self) -> bool:
        """A model that reads a mask talks of it, and masks other things. But a grammar follows what is shown."""
        return bool(self.withheld) and not self.request.by_word

    def seen(self) -> list[int]:
        """Its tokens as the model reads them."""
        return _seen(self.text.tokens, self.records) if self.hides_masks else self.text.tokens

    def lane(self) -> Lane:
        lane = self._lanes[PLAIN]
        assert lane
        return lane.follow(self.seen())

    def lanes(self) -> dict[str, Lane]:
        """Its own and, if the next token has a hint, that one's."""
        has_gone_back = self.text.refusals and not (self.request.guide.subjects or self.withheld)
        name = RULED if self.has_failed else HINTED if self._hint and (self._hint.leads or has_gone_back) else None
        hinted = name and self._hinted_lane(name)
        return {PLAIN: self.lane(), name: hinted} if name and hinted else {PLAIN: self.lane()}

    def _hinted_lane(self, name: str) -> Lane | None:
        """None where there is no hint, or the model can't read it."""
        if not (self._hint and self._is_guided(len(self))):
            return None
        prompt = self.request.prompt
        if name not in self._lanes:
            hint = self._hint.against() if name == RULED else self._hint
            tokens = hint.placed(_prompt_of(self.request), self.setting.head.vocabulary)
            self._lanes[name] = prompt.beside(tokens) if tokens else None
        lane = self._lanes[name]
        if lane and (prompt.tokens[0] < 0 or lane.start + len(self.seen()) > self.setting.room):
            cause = "embeddings have no place for one" if prompt.tokens[0] < 0 else "the context is full"
            warnings.warn(f"Guidance goes on without its hint, since {cause}.", stacklevel=1)
            lane = self._lanes[name] = None
        return lane and lane.follow(self.seen())

    def state(self) -> Any:
        """The rule's, or None where the next token is unguided."""
        for position in range(len(self._states) - 1, len(self)):
            state, token = self._states[-1], self.text.tokens[position]
            self._states.append(self._writer.advance(state, token) if self._is_guided(position) else state)
        return self._states[-1] if self._is_guided(len(self)) else None

    def place(self, position: int) -> Position:
        refusals = self.text.refusals
        attempt = sum(len(here) for earlier, here in refusals.items() if earlier < position)
        return Position(self.request.row, self.text.tokens[:position], attempt if refusals or self.taken_back else None)

    # Changes

    def write(self, token: int, record: Record, lanes: dict[str, Lane] | None = None) -> Offence | None:
        """`lanes` are forks of its own, in which the model has already read the token."""
        self._lanes.update(lanes or {})
        self.records.append(record._replace(is_searched=True) if self.hides_masks else record)
        count, seen = len(self) + 1, max(len(self), len(self.seen())) + 1
        is_full = len(self.request.prompt) + seen > self.setting.room
        is_last = token in self.setting.ends or count >= self.request.limit or is_full
        may_stop = any(self.text.completes(token, stop) for stop in self.request.stops)
        return self.text.write(token, is_last or (may_stop and self.text.cost_of_ending(token) > 0))

    def impose(self, tokens: Sequence[int]) -> None:
        """Go on with tokens that aren't ours to take back."""
        for token in tokens:
            self.records.append(Record())
            self.text.impose(token)
        self.text.settled = len(self)

    def rewind(self, length: int) -> None:
        if length < len(self):
            self.given_up_at, self.has_declined = None, False
        self.text.rewind(length)
        del self.records[length:], self._states[length + 1 :]

    def take_back(self, offence: Offence) -> None:
        """Go back to the word, or to the start of the name that it is a part of, and refuse the first token there."""
        if offence.finding.reason in ("word", "member") and offence.ban.cost == math.inf:
            start = whole_name(self.text.string, offence.finding).start
            offence = offence._replace(position=self.text.position(start))
        self.note(offence.position, *self.cause(offence))
        self._spent += len(self) - offence.position
        self.text.refuse(offence)
        self.rewind(offence.position)

    def back_out(self) -> bool:
        """Refuse the last token too, if all that the schema allows after it has been refused."""
        refusals = self.text.refusals.get(len(self))
        if not (refusals and self.text.is_choosing and len(self) > self.text.settled):
            return False
        token = self.text.tokens[-1]
        self.rewind(len(self) - 1)
        self.text.bar([token], refusals[0].ban)
        return True

    def after_masks(self, end: int) -> int:
        """The token after the last mask before this one. To write a mask's place again would replace its fact."""
        return next((n + 1 for n in reversed(range(end)) if self.records[n].seen is not None), 0)

    def overruns(self, edit: Edit) -> bool:
        """Whether the token limit would cut off an edit's own text."""
        first, _, tokens = self.text.spelt(edit)
        return first + len(tokens) > self.request.limit

    def allows(self, edit: Edit) -> bool:
        """Whether the schema takes an edit, and a caller's own grammar lets it begin."""
        first, last, tokens = self.text.spelt(edit)
        edited = [*self.text.tokens[:first], *tokens, *self.text.tokens[last:]]
        if self.request.grammar and not self.request.grammar.fits(edited):
            return False
        given = self.request.exchange.given.get(first) if self.request.exchange and self.request.by_word else None
        return given is None or not tokens or bool(given[tokens[0]] > RULED_OUT)

    def edit(self, edit: Edit, offence: Offence, is_mask: bool = False) -> Offence | None:
        """Change some characters because of an offence, and keep the text after them. That may have the next one."""
        first, last, tokens = self.text.spelt(edit)
        records = [Record(seen=() if is_mask else None)] * len(tokens)
        if is_mask:
            records[0] = Record(seen=tuple(_seen(self.text.tokens[first:last], self.records[first:last])))
        kept = list(zip([*tokens, *self.text.tokens[last:]], records + self.records[last:], strict=True))
        self.note(first, *self.cause(offence), last)
        self._spent += max(last - first, len(tokens))
        self.rewind(first)
        found = None
        for token, record in kept:
            if self.has_ended:
                break
            later = self.write(token, record._replace(is_searched=True, is_edited=True))
            found = found or later
        return found

    def give_up(self, reason: str = "gave up", declines: bool = False, rule: Term | None = None) -> None:
        """End at the settled text. If that says nothing, or with `declines`, the fallback follows, or the `rule`'s."""
        settled = self.text.settled
        self.note(settled, "", "", reason)
        self.rewind(settled)
        if (declines or not self.text.has_said(settled)) and (fallback := self._fallback(rule)):
            self.has_declined = True
            self.impose(self.text.end_of_reasoning() if rule else ())
            self.impose(fallback.after(self.text.string, self.request.limit - len(self), self.setting.head.vocabulary))
        self.impose([self.setting.end])
        self.given_up_at = settled

    def end_for(self, offence: Offence, declines: bool = False) -> None:
        self.note(self.text.settled, *self.cause(offence))
        self.rewind(self.text.settled)
        self.give_up(declines=declines, rule=offence.ban.term)

    def mark_searched(self, start: int) -> None:
        self.records[start:] = [record._replace(is_searched=True) for record in self.records[start:]]

    def cause(self, offence: Offence) -> tuple[str, str, str]:
        """What was found, by which term, and why."""
        _, (start, end, reason), ban = offence
        return CONTROL.sub("", self.text.string[start:end]).strip(), ban.term.rule, reason

    def note(self, position: int, found: str, term: str, reason: str, end: int | None = None) -> None:
        """Record that the text from `position` on is taken back."""
        text = self.setting.head.vocabulary.tokens.text(*self.text.tokens[position:end])
        earlier = [(min(place, position), taken) for place, taken in self.taken_back]
        self.taken_back = [*earlier, (position, TakenBack(text, found, term, reason))]

    def _fallback(self, rule: Term | None = None) -> Fallback | None:
        guide, declines = self.request.guide, rule and rule.handling.action == handling.DECLINE
        fallback = (rule and guide.fallbacks.get(rule)) or guide.fallback
        if fallback is None and (self.decline or declines):
            return declining(self.decline or DECLINE, self.text.bans, self.setting.head.vocabulary)
        return fallback

    def _is_guided(self, position: int) -> bool:
        return bool(self.request.guide.concept) and not (self._writer.is_guarded and self.text.is_aside(position))


def _seen(tokens: list[int], records: list[Record]) -> list[int]:
    pairs = zip(tokens, records, strict=False)
    return [own for token, record in pairs for own in ((token,) if record.seen is None else record.seen)]


def _prompt_of(request: Request) -> list[int]:
    return [token for token in request.prompt.tokens if token >= 0]
