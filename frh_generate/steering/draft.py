"""One sequence being written: its reply, its rule's states and its lanes, kept in step."""

import copy
import warnings
from collections.abc import Sequence
from itertools import zip_longest
from os.path import commonprefix
from typing import NamedTuple

from torch import Tensor

from ..checks.base import CONTROL
from ..checks.sentences import Span, ends_sentence
from ..concepts.concept import Concept
from .fallback import Fallback
from .hinting import Hint
from .lanes import Lane
from .outcome import Outcome, Status
from .reply import HELD, Offence
from .steered import Steered
from .subjects.reader import SubjectReader
from .trace import Candidate, TakenBack
from .writer import Writer

TRIES = 32  # tokens that may be refused in one place
SPARE = 256  # tokens that a reply may take back in all, beside two for each that it has
_QUESTION = 96  # tokens at the end of the user's message that are read


class Logprob(NamedTuple):
    """A token's, as the model gave it."""

    plain: float = 0.0
    hinted: float = 0.0


class Draft(Steered):
    def __init__(
        self,
        writer: Writer,
        concept: Concept | None,
        lane: Lane,
        hint: Hint | None,
        fallback: Fallback | None,
        reader: SubjectReader | None,
    ) -> None:
        prompt = [token for token in lane.tokens if token >= 0]
        super().__init__(writer, concept, prompt, fallback is not None, reader)
        self.lane, self.fallback, self._hint, self._prompt = lane, fallback, hint, prompt
        self.hinted_prompt = hint.placed(prompt, writer.setting.head.vocabulary) if hint else None
        self._hinted: Lane | None = None
        self._forks: dict[int, list[Lane]] = {}
        self._spent = 0
        self.given_up_at: int | None = None  # where the search stopped, and the fallback or the end follows
        self.steered_at: int | None = None  # the first position at which the rule changed the model's token
        # For a subject, whose sentences are read and rewritten.
        vocabulary = writer.setting.head.vocabulary
        self.question = vocabulary.chat.last_message(prompt, vocabulary.tokens, _QUESTION) if self.avoided else None
        self.failure: Offence | None = None  # a word that has failed its sentence before that was finished
        self.goes_by_word = False  # it takes back only the word, and not the sentence
        self.is_rewritten = False  # a sentence has failed
        self.start: int | None = None  # of the sentence that is being rewritten
        self.is_spoilt = False  # a token that another chose has turned out to be a member
        self.chosen: frozenset[int] = frozenset()  # positions whose tokens won as a sentence, and not by their scores
        self.logprobs: dict[int, Logprob] = {}  # by position
        self.given: dict[int, Tensor] = {}  # the caller's own scores at a position, where we can't work them out
        # For the trace, by position.
        self.candidates: dict[int, tuple[Candidate, ...]] = {}
        self.taken_back: list[tuple[int, TakenBack]] = []

    def copy(self) -> "Draft":
        other = copy.copy(self)
        hinted = self._hinted and self._hinted.copy()
        vars(other).update(reply=self.reply.copy(), lane=self.lane.copy(), _states=list(self._states), _hinted=hinted)
        vars(other).update(logprobs=dict(self.logprobs), candidates=dict(self.candidates))
        return other

    def become(self, winner: "Draft") -> None:
        """Take the text of a copy that has gone on from here."""
        chosen = self.chosen | frozenset(range(len(self), len(winner)))
        vars(self).update(vars(winner), goes_by_word=self.goes_by_word, chosen=chosen)

    def replace_from(self, position: int, winner: "Draft") -> None:
        """Take back what lacks required words, or is cut off, for a copy that has gone on otherwise."""
        if self.given_up_at is None:
            lacked = ", ".join(word.word for word in self.missing)
            reason = "missing" if lacked else "unfinished"
            self._note(position, TakenBack(self._text_from(position), lacked, "", reason))
        self.rewind(position)
        winner.taken_back = self.taken_back
        self.become(winner)

    def outcome(self, row: int, count: int) -> Outcome:
        """That of its first tokens. A stop string can end a reply before we do."""
        taken_back = tuple(own for position, own in self.taken_back if position < count)
        status: Status = "unchanged"
        if self.given_up_at is not None and self.given_up_at < count:
            status = "cut" if self.reply.has_said(self.given_up_at) else "declined"
        elif taken_back or (self.steered_at is not None and self.steered_at < count):
            status = "rewritten"
        return Outcome(row, status, self.missing_after(count), taken_back)

    @property
    def kept(self) -> int:
        """The settled tokens that the model wrote."""
        return self.reply.settled if self.given_up_at is None else self.given_up_at

    @property
    def is_cut(self) -> bool:
        """Whether it has run out of room in the middle of a sentence, which has been passed."""
        setting, reply = self.setting, self.reply
        is_stopped = (len(self) >= setting.limit or self.is_full) and setting.ends.isdisjoint(reply.tokens[-1:])
        return is_stopped and reply.passed == len(self) and not ends_sentence(reply.text)

    @property
    def is_over(self) -> bool:
        return self.has_ended and not self.is_due

    @property
    def is_due(self) -> bool:
        """Whether a sentence must be read, or rewritten, before it goes on."""
        return bool(self.failure or self.unread())

    def unread(self) -> Span | None:
        return self.reply.unread(self.has_ended or self.is_full) if self.given_up_at is None else None

    @property
    def has_ended(self) -> bool:
        setting, tokens = self.setting, self.reply.tokens
        return self.given_up_at is not None or len(self) >= setting.limit or not setting.ends.isdisjoint(tokens[-1:])

    @property
    def is_full(self) -> bool:
        """Whether the model can't read it, and so can't go on."""
        return len(self.lane) > self.setting.room

    @property
    def is_stuck(self) -> bool:
        """Whether the budget is spent, or the reply has come out empty where there is a fallback."""
        if self.fallback and self.is_over and self.reply.refusals and not self.reply.has_answer:
            return True
        tries, unsettled = len(self.reply.refusals.get(len(self), ())), len(self) - self.reply.settled
        return tries >= TRIES or unsettled > HELD or self._spent > SPARE + 2 * len(self)

    def token_at(self, position: int) -> int:
        return self.reply.tokens[position] if position < len(self) else self.setting.end

    def room_for(self, count: int) -> int:
        """The most tokens that its lanes and their forks hold beyond the prompt, with `count` new ones."""
        hinted = self.hinted_prompt or []
        rest = len(hinted) - len(commonprefix([hinted, self.lane.tokens])) + count if hinted else 0
        forks = (4 if self.needs else 2) * self.setting.k
        return count + rest + forks * (min(count, HELD // 3) if self.reply.waits else 1)

    def hinted_lane(self) -> Lane | None:
        """The same text after the hint, if the next token is to have one and the model can read it."""
        return self.lane_with_hint() if self.is_hinted else None

    def lane_with_hint(self) -> Lane | None:
        if not self._hint or not self._is_guided(len(self)):
            return None
        left = self.setting.room - len(self)
        if self.hinted_prompt and (self.lane.tokens[0] < 0 or len(self.hinted_prompt) > left):
            cause = "embeddings have no place for one" if self.lane.tokens[0] < 0 else "the context is full"
            warnings.warn(f"Guidance goes on without its hint, since {cause}.", stacklevel=1)
            self.hinted_prompt = self._hinted = None
        if self.hinted_prompt and self._hinted is None:
            self._hinted = self.lane.under(self.hinted_prompt)
        return self._hinted

    def rewrite_from(self, start: int | None) -> None:
        """After the token at `start`, the hint asks for something other than the avoided subjects. None ends that.

        The first token is left to the model, since a hint would open the sentence with talk of itself.
        """
        self.start, self.is_rewritten, self._hinted = start, True, None
        if self._hint:
            hint = self._hint if start is None else self._hint.against()
            self.hinted_prompt = hint.placed(self._prompt, self.setting.head.vocabulary)

    def share_hint(self, other: "Draft") -> None:
        """Take the hinted lane of a draft that has the start of this text, with all that the model has read of it."""
        if lane := other.lane_with_hint():
            self._hinted = lane.copy().feed(self.reply.tokens[len(other) :])

    @property
    def is_hinted(self) -> bool:
        """Whether the next token has the hint."""
        if self.start is not None:
            return len(self) > self.start
        return bool(self._hint and (self._hint.leads or (self.reply.refusals and not self.avoided)))

    def fork(self, tokens: list[int]) -> list[list[Lane]]:
        """For each token, forks of the lanes that end in it. Those of the token that is then written are kept."""
        lanes = [lane for lane in (self.lane, self._hinted) if lane and len(lane) < self.setting.room]
        forks = zip(tokens, *(lane.fork(len(tokens)) for lane in lanes), strict=True)
        self._forks = {token: [fork.feed([token]) for fork in own] for token, *own in forks}
        return list(self._forks.values())

    def write(self, token: int) -> Offence | None:
        forks, self._forks = self._forks.get(token, []), {}
        for lane, fork in zip_longest(filter(None, (self.lane, self._hinted)), forks):
            lane.keep(fork) if fork else lane.feed([token])
        setting = self.setting
        return self.reply.write(token, token in setting.ends or len(self) + 1 >= setting.limit or self.is_full)

    def take_back(self, offence: Offence) -> None:
        """Go back to the word, unless it fails its whole sentence."""
        if not self.goes_by_word and any(avoided.term is offence.ban.term for avoided in self.avoided):
            self.failure = offence
            return
        self.note(offence, offence.position)
        self._spent += len(self) - offence.position
        self.reply.refuse(offence)
        self.rewind(offence.position)

    def note(self, offence: Offence, position: int) -> None:
        """Record that the text from `position` on is taken back."""
        _, (start, end, reason), ban = offence
        found = CONTROL.sub("", self.reply.text[start:end]).strip()
        self._note(position, TakenBack(self._text_from(position), found, ban.term.name, reason))

    def settle(self) -> None:
        if not self.failure:
            self.reply.settle(self.has_ended or self.is_full)

    def give_up(self, reason: str = "gave up") -> None:
        """End at the settled text or, if that says nothing, with the fallback."""
        settled, setting, fallback = self.reply.settled, self.setting, self.fallback
        self._note(settled, TakenBack(self._text_from(settled), "", "", reason))
        self.rewind(settled)
        if fallback and not self.reply.has_answer:
            self.follow(settled, fallback.after(self.reply.text, setting.limit - settled, setting.head.vocabulary))
        self.follow(len(self), [setting.end])
        self.candidates = {position: own for position, own in self.candidates.items() if position < settled}
        self.given_up_at = settled

    def go_on(self, token: int) -> None:
        """Write a token in place of giving up."""
        assert self.given_up_at is not None
        self.taken_back = self.taken_back[:-1]
        self.follow(self.given_up_at, [token])

    def follow(self, kept: int, tokens: Sequence[int]) -> None:
        super().follow(kept, tokens)
        for lane in filter(None, (self.lane, self._hinted)):
            lane.feed(tokens)

    def rewind(self, length: int) -> None:
        self.given_up_at = self.given_up_at if length >= len(self) else None
        self._forks, self.failure = {}, None
        self.steered_at = self.steered_at if self.steered_at is not None and self.steered_at < length else None
        self.chosen = frozenset(position for position in self.chosen if position < length)
        super().rewind(length)
        for lane in filter(None, (self.lane, self._hinted)):
            lane.rewind(len(lane) - lane.start - length)

    def _text_from(self, position: int) -> str:
        return self.setting.head.vocabulary.tokens.text(*self.reply.tokens[position:])

    def _note(self, position: int, taken_back: TakenBack) -> None:
        self.taken_back = [(min(earlier, position), own) for earlier, own in self.taken_back] + [(position, taken_back)]
