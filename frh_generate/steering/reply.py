"""One reply as text: what the checks find in it, what was refused where, and how far it is settled."""

import codecs
import copy
import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import regex

from ..checks.base import Finding, Passage
from ..checks.misspellings import Misspellings
from ..head.vocabulary import Vocabulary
from .asides import Asides, Place
from .bans import Ban

IN_PLAY = 24  # tokens, about a sentence, for which doubtful words count after their subject has come up
HELD = 200  # unsettled tokens, at which the older half settles although a sentence or a match is still open
_CONTEXT = 256  # tokens of a prompt that are read, for a word that it begins and for its subject
_SENTENCE_END = regex.compile(r"(?<=\p{L}[^\w\n]{0,8}(?:[.!?][^\w\s]{0,4}(?=\s)|[。！？\n]))")


class Offence(NamedTuple):
    position: int  # of the token to go back to
    finding: Finding
    ban: Ban


class Refusal(NamedTuple):
    token: int
    ban: Ban
    misspellings: Misspellings | None


class _Mark(NamedTuple):
    """The reply after some of its tokens. Numbers count characters."""

    length: int
    pending: bytes  # of an unfinished character
    place: Place
    starts: tuple[int, ...]  # for each ban, where its next scan begins


class Reply:
    """`settled` tokens can't be taken back, and pass the checks even if nothing follows them."""

    def __init__(
        self, bans: list[Ban], vocabulary: Vocabulary, prompt: Sequence[int], by_sentence: bool = False
    ) -> None:
        """With `by_sentence`, only whole sentences settle."""
        self.bans, self._table, self._by_sentence = bans, vocabulary.tokens, by_sentence
        self._asides = Asides(vocabulary, prompt)
        self.tokens: list[int] = []
        self.settled = 0
        self.refusals: dict[int, tuple[Refusal, ...]] = {}  # by position
        self._signs: tuple[int, ...] = ()  # the positions at which a subject has come up
        turn = vocabulary.chat.start_of_reply(prompt, self._table)
        self.text, pending = self._decoded(b"", prompt[-_CONTEXT:] if turn is None else prompt[turn:])
        self._begin = end = len(self.text)
        place = Place(end, undecided=end) if turn is None else self._asides.after(Place(0), self.text)
        context, first = Passage(self.text, end, False), 0 if turn is None else place.begin
        self._marks = [_Mark(end, pending, place, tuple(ban.check.scan(context, first).settled for ban in bans))]
        has_doubts = any(ban.is_doubtful for ban in bans)
        asked = Passage(self._table.text(*prompt[-_CONTEXT:]))
        if has_doubts and any(ban.check.scan(asked, 0).found for ban in bans if not ban.is_doubtful):
            self.bring_up()

    def copy(self) -> "Reply":
        other = copy.copy(self)
        vars(other).update(tokens=list(self.tokens), refusals=dict(self.refusals), _marks=list(self._marks))
        return other

    def is_aside(self, position: int) -> bool:
        """Whether the token at this position is part of the model's reasoning or of a tool call."""
        return self._marks[position].place.closer is not None

    @property
    def is_open(self) -> bool:
        """Whether the text ends in something that more text could make an offence of."""
        mark = self._marks[-1]
        return bool(mark.pending) or min(mark.starts, default=mark.length) < mark.length

    @property
    def is_broken_off(self) -> bool:
        """Whether the text can't end here."""
        return bool(self._marks[-1].pending) or not self._may_end(len(self.tokens))

    @property
    def has_answer(self) -> bool:
        """Whether it has called a tool, or says anything after its reasoning."""
        place = self._marks[-1].place
        has_called = place.follows_call and place.begin > self._begin
        return has_called or any(map(str.isalnum, self.text[max(place.begin, self._begin) :]))

    def counts(self, ban: Ban) -> bool:
        """Whether a ban holds at the end of the text."""
        return not ban.is_doubtful or any(len(self.tokens) <= sign + IN_PLAY for sign in self._signs[-1:])

    def bring_up(self) -> None:
        """Note that an avoided subject is in play here, so that its doubtful words count for a while."""
        self._signs += (len(self.tokens),)

    def write(self, token: int, is_last: bool) -> Offence | None:
        """Add a token, and return the earliest offence that the text is now sure to have."""
        return min(self._add(token, is_last), key=lambda found: (found.position, -found.ban.cost), default=None)

    def impose(self, token: int) -> None:
        """Add a token that isn't ours to take back."""
        self._add(token, False)
        self.settled = len(self.tokens)

    def cost_of_ending(self, token: int) -> float:
        """The nats against a token, if the text were to stop after it."""
        cost = max((offence.ban.cost for offence in self._add(token, True)), default=0.0)
        self.rewind(len(self.tokens) - 1)
        return cost

    def refuse(self, offence: Offence) -> None:
        """Go back to where the offence began, and refuse the token that began it."""
        position, finding, ban = offence
        place = self._marks[position].length
        refused = self.text[place : finding.end] if finding.reason != "misspelling" else ""
        misspellings = Misspellings(refused, place, self._table.of_word) if refused else None
        refusal = Refusal(self.tokens[position], ban, misspellings)
        self.rewind(position)
        self.refusals[position] = (*self.refusals.get(position, ()), refusal)
        self.bring_up()

    def rewind(self, length: int) -> None:
        del self.tokens[length:], self._marks[length + 1 :]
        self.text, self.settled = self.text[: self._marks[-1].length], min(self.settled, length)
        self.refusals = {position: own for position, own in self.refusals.items() if position <= length}
        self._signs = self._signs[: bisect_right(self._signs, length)]

    def settle(self, is_over: bool) -> None:
        """Settle as much as no check can take back."""
        mark, count = self._marks[-1], len(self.tokens)
        if is_over or not self.bans or any(last.place.closer for last in self._marks[-2:]):
            self.settled = count
            return
        passage = self._passage(mark.place, mark.length, False)
        waiting = (check.scan(passage, 0).settled for check, _ in self._misspellings())
        edge = min(mark.place.undecided, *mark.starts, *waiting)
        places = (n for n in range(count, self.settled, -1) if self._marks[n].length <= edge and self._is_break(n))
        overdue = range(count - HELD // 2, self.settled, -1) if count - self.settled >= HELD else ()
        self.settled = next(filter(self._may_end, chain(places, overdue)), self.settled)

    def _is_break(self, position: int) -> bool:
        mark = self._marks[position]
        return not mark.pending and (not self._by_sentence or bool(_SENTENCE_END.match(self.text, mark.length)))

    def _may_end(self, position: int) -> bool:
        length, _, place, starts = self._marks[position]
        passage = self._passage(place, length, True)
        pairs = zip(self.bans, starts, strict=True)
        return not any(
            ban.check.scan(passage, start).found for ban, start in pairs if start < length and ban.cost == math.inf
        )

    def _add(self, token: int, is_last: bool) -> list[Offence]:
        before = self._marks[-1]
        piece, pending = self._decoded(before.pending, [token])
        if is_last:  # a character that was never finished is shown as a sign
            piece, pending = piece + pending.decode(errors="replace"), b""
        self.text += piece
        self.tokens.append(token)
        place, length = self._asides.after(before.place, self.text), len(self.text)
        self._marks.append(_Mark(length, pending, place, (length,) * len(self.bans)))
        if not self.bans or (before.place.closer and place.closer):
            return []
        if place.closer:  # the text before an aside is finished
            return self._offences(self._passage(before.place, place.begin, True), before.starts)[0]
        starts = before.starts if place.begin == before.place.begin else (place.begin,) * len(self.bans)
        offences, starts = self._offences(self._passage(place, length if is_last else place.undecided, is_last), starts)
        self._marks[-1] = self._marks[-1]._replace(starts=starts)
        return offences

    def _offences(self, passage: Passage, starts: tuple[int, ...]) -> tuple[list[Offence], tuple[int, ...]]:
        """What the checks find, and where each ban's next scan begins."""
        found: list[tuple[Finding | None, Ban]] = []
        later = []
        for ban, start in zip(self.bans, starts, strict=True):
            settled = len(passage.text)
            while self.counts(ban) and start <= len(passage.text):
                finding, settled = ban.check.scan(passage, start)
                if finding is None:
                    break
                found.append((finding, ban))
                start, settled = finding.start + 1, len(passage.text)
            later.append(settled)
        found += [(check.scan(passage, 0).found, ban) for check, ban in self._misspellings()]
        offences = [Offence(self._position(finding.start), finding, ban) for finding, ban in found if finding]
        return [offence for offence in offences if not self._is_paid(offence)], tuple(later)

    def _is_paid(self, offence: Offence) -> bool:
        """A word that is only discouraged stays, if the model has chosen it again in spite of its cost."""
        token, cost = self.tokens[offence.position], offence.ban.cost
        earlier = self.refusals.get(offence.position, ())
        return cost < math.inf and any(refusal.token == token and refusal.ban.cost >= cost for refusal in earlier)

    def _misspellings(self) -> Iterator[tuple[Misspellings, Ban]]:
        refusals = (refusal for position, own in self.refusals.items() if position >= self.settled for refusal in own)
        return ((refusal.misspellings, refusal.ban) for refusal in refusals if refusal.misspellings)

    def _position(self, character: int) -> int:
        """The token in which a character starts, or the first that isn't settled."""
        position = bisect_right(self._marks, character, key=lambda mark: mark.length + bool(mark.pending)) - 1
        return min(max(position, self.settled), len(self.tokens) - 1)

    def _passage(self, place: Place, end: int, is_final: bool) -> Passage:
        return Passage(self.text[:end], max(place.begin, self._begin), is_final)

    def _decoded(self, pending: bytes, tokens: Sequence[int]) -> tuple[str, bytes]:
        pieces = []
        for token in tokens:
            if symbol := self._asides.symbols.get(token):
                piece, pending = pending.decode(errors="replace") + symbol, b""
            else:
                data = pending + self._table.read(token)
                piece, used = codecs.utf_8_decode(data, "replace", False)
                pending = data[used:]
            pieces.append(piece)
        return "".join(pieces), pending
