"""One sequence being written: its reply, its rule's states and its lanes, kept in step."""

import copy
import warnings
from collections.abc import Sequence
from itertools import zip_longest
from os.path import commonprefix
from typing import Any

from ..checks.base import CONTROL
from ..concepts.concept import Concept
from .bans import bans_of
from .fallback import Fallback
from .hinting import Hint
from .lanes import Lane
from .reply import HELD, Offence, Reply
from .trace import Candidate, TakenBack
from .writer import Writer

TRIES = 32  # tokens that may be refused in one place
SPARE = 256  # tokens that a reply may take back in all, beside two for each that it has


class Steered:
    """A reply with its rule's states. It is all that an engine needs which lends us no model."""

    def __init__(self, writer: Writer, concept: Concept | None, prompt: list[int], by_sentence: bool = False) -> None:
        setting, self._writer = writer.setting, writer
        self.concept = concept = concept if setting.strength else None
        bans = bans_of(concept, setting.head, setting.strength) if concept and writer.is_guarded else []
        self.reply = Reply(bans, setting.head.vocabulary, prompt, by_sentence)
        self._states: list[Any] = [writer.start(concept, prompt) if concept else None]

    def __len__(self) -> int:
        return len(self.reply.tokens)

    def __bool__(self) -> bool:
        return True

    def state(self) -> Any:
        """The rule's, or None where the next token is unguided. It is worked out now, while a GPU runs the model."""
        for position in range(len(self._states) - 1, len(self)):
            state, token = self._states[-1], self.reply.tokens[position]
            self._states.append(self._writer.advance(state, token) if self._is_guided(position) else state)
        return self._states[-1] if self._is_guided(len(self)) else None

    def follow(self, kept: int, tokens: Sequence[int]) -> None:
        """Keep the first tokens, and go on with some that another has chosen."""
        self.rewind(kept)
        for token in tokens:
            self.reply.impose(token)
        self.reply.settled = len(self)

    def rewind(self, length: int) -> None:
        self.reply.rewind(length)
        del self._states[length + 1 :]

    def _is_guided(self, position: int) -> bool:
        return bool(self.concept) and not (self._writer.is_guarded and self.reply.is_aside(position))


class Draft(Steered):
    def __init__(
        self, writer: Writer, concept: Concept | None, lane: Lane, hint: Hint | None, fallback: Fallback | None
    ) -> None:
        prompt = [token for token in lane.tokens if token >= 0]
        super().__init__(writer, concept, prompt, by_sentence=fallback is not None)
        self.lane, self._fallback, self._hint = lane, fallback, hint
        self.hinted_prompt = hint.placed(prompt, writer.setting.head.vocabulary) if hint else None
        self._hinted: Lane | None = None
        self._forks: dict[int, list[Lane]] = {}
        self._spent = 0
        self.given_up_at: int | None = None  # where the search stopped, and the fallback or the end follows
        # For the trace, by position.
        self.candidates: dict[int, tuple[Candidate, ...]] = {}
        self.taken_back: list[tuple[int, TakenBack]] = []

    def copy(self) -> "Draft":
        other = copy.copy(self)
        hinted = self._hinted and self._hinted.copy()
        vars(other).update(reply=self.reply.copy(), lane=self.lane.copy(), _states=list(self._states), _hinted=hinted)
        return other

    @property
    def is_over(self) -> bool:
        setting, tokens = self._writer.setting, self.reply.tokens
        return self.given_up_at is not None or len(self) >= setting.limit or not setting.ends.isdisjoint(tokens[-1:])

    @property
    def is_full(self) -> bool:
        """Whether the model can't read it, and so can't go on."""
        return len(self.lane) > self._writer.setting.room

    @property
    def is_stuck(self) -> bool:
        """Whether the budget is spent, or the reply has come out empty where there is a fallback."""
        if self._fallback is not None and self.is_over and self.reply.refusals and not self.reply.has_answer:
            return True
        tries, unsettled = len(self.reply.refusals.get(len(self), ())), len(self) - self.reply.settled
        return tries >= TRIES or unsettled > HELD or self._spent > SPARE + 2 * len(self)

    def token_at(self, position: int) -> int:
        return self.reply.tokens[position] if position < len(self) else self._writer.setting.end

    def room_for(self, count: int) -> int:
        """The most tokens that its lanes and their forks hold beyond the prompt, with `count` new ones."""
        hinted = self.hinted_prompt or []
        rest = len(hinted) - len(commonprefix([hinted, self.lane.tokens])) + count if hinted else 0
        return count + rest + 2 * self._writer.setting.k

    def hinted_lane(self) -> Lane | None:
        """The same text after the hint, if the next token is to have one and the model can read it."""
        if not self._hint or not self._is_guided(len(self)) or not (self._hint.leads or self.reply.refusals):
            return None
        left = self._writer.setting.room - len(self)
        if self.hinted_prompt and (self.lane.tokens[0] < 0 or len(self.hinted_prompt) > left):
            cause = "embeddings have no place for one" if self.lane.tokens[0] < 0 else "the context is full"
            warnings.warn(f"Guidance goes on without its hint, since {cause}.", stacklevel=1)
            self.hinted_prompt = self._hinted = None
        if self.hinted_prompt and self._hinted is None:
            self._hinted = self.lane.under(self.hinted_prompt)
        return self._hinted

    def fork(self, tokens: list[int]) -> list[list[Lane]]:
        """For each token, forks of the lanes that end in it. Those of the token that is then written are kept."""
        lanes = [lane for lane in (self.lane, self._hinted) if lane and len(lane) < self._writer.setting.room]
        forks = zip(tokens, *(lane.fork(len(tokens)) for lane in lanes), strict=True)
        self._forks = {token: [fork.feed([token]) for fork in own] for token, *own in forks}
        return list(self._forks.values())

    def write(self, token: int) -> Offence | None:
        forks, self._forks = self._forks.get(token, []), {}
        for lane, fork in zip_longest(filter(None, (self.lane, self._hinted)), forks):
            lane.keep(fork) if fork else lane.feed([token])
        setting = self._writer.setting
        return self.reply.write(token, token in setting.ends or len(self) + 1 >= setting.limit or self.is_full)

    def take_back(self, offence: Offence) -> None:
        position, finding, ban = offence
        found = CONTROL.sub("", self.reply.text[finding.start : finding.end])
        self._note(position, TakenBack(self._text_from(position), found, ban.term.name, finding.reason))
        self._spent += len(self) - position
        self.reply.refuse(offence)
        self.rewind(position)

    def give_up(self) -> None:
        """End at the settled text or, if that says nothing, with the fallback."""
        settled, setting, fallback = self.reply.settled, self._writer.setting, self._fallback
        self._note(settled, TakenBack(self._text_from(settled), "", "", "gave up"))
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
        self._forks = {}
        super().rewind(length)
        for lane in filter(None, (self.lane, self._hinted)):
            lane.rewind(len(lane) - lane.start - length)

    def _text_from(self, position: int) -> str:
        return self._writer.setting.head.vocabulary.tokens.text(*self.reply.tokens[position:])

    def _note(self, position: int, taken_back: TakenBack) -> None:
        self.taken_back = [(min(earlier, position), own) for earlier, own in self.taken_back] + [(position, taken_back)]
