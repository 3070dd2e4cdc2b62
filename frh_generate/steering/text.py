"""A reply as text: what the checks find in it, what was refused where, and how far it is settled."""

import codecs
import copy
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import regex

from ..checks.base import CONTROL, Finding, Passage
from ..checks.escapes import ends_in_escape
from ..checks.layout import Edit, earlier_keys, fitted, json_string
from ..checks.misspellings import Misspellings
from ..checks.names import begun_name, has_names
from ..checks.sentences import SENTENCE_END, Span, last_break, sentence_end, sentences
from ..concepts.term import Term
from ..head.vocabulary import Vocabulary
from ..memo import remembered
from .asides import Asides, AsideState
from .bans import Ban
from .grammar import Schema
from .guide import Guide

HELD = 200  # unsettled tokens, at which the older half settles although a sentence or a match is still open
LONGEST_SENTENCE = HELD // 3  # tokens, after which a text without a full stop is read as far as it has come
_CONTEXT = 256  # tokens of a prompt that are read, for a word that it begins
INTRODUCTION = 8  # words. A reply that has fewer, or that ends in a colon, has yet to answer.
MASKS = "[withheld]", "[…]", "…"  # in place of a fact: the first that isn't itself banned
_INDENTED = regex.compile(r"(?<=\n[^\S\n]+)")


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
    place: AsideState
    starts: tuple[int, ...]  # for each ban, where its next scan begins


class Text:
    """`settled` tokens can't be taken back, and pass the checks even if nothing follows them."""

    def __init__(
        self,
        bans: list[Ban],
        vocabulary: Vocabulary,
        prompt: Sequence[int],
        by_sentence: bool = False,
        waits: bool = False,
        opens_freely: bool = False,
        schema: Schema | None = None,
        shown: Sequence[str] = (),
    ) -> None:
        """With `by_sentence`, only whole sentences settle, and with `waits`, only those that have been passed.

        With `opens_freely`, the first sentence doesn't wait, unless a chat's prompt has begun it or screening finds
        the request doubtful. The last two are for its `Asides`.
        """
        self.waits, self._schema = waits, schema
        self.bans, self._table, self._by_sentence = bans, vocabulary.tokens, by_sentence
        self._asides, self._spell = Asides(vocabulary, prompt, schema, shown), vocabulary.spell_text
        # `William` waits for the word after it, or it would give a withheld `Shakespeare` away.
        terms = () if waits and not opens_freely else (ban.term for ban in bans)
        self._holds_names = any(remembered(term, has_names, partial(has_names, term.words)) for term in terms)
        self.tokens: list[int] = []
        self.settled = 0
        self.refusals: dict[int, tuple[Refusal, ...]] = {}  # by position
        turn = vocabulary.chat.start_of_reply(prompt, self._table)
        self.string, pending = self._decoded(b"", prompt[-_CONTEXT:] if turn is None else prompt[turn:])
        self._begin = end = len(self.string)
        place = AsideState(end, undecided=end) if turn is None else self._asides.after(AsideState(0), self.string)
        context, first = Passage(self.string, end, False), 0 if turn is None else place.begin
        self._marks = [_Mark(end, pending, place, tuple(ban.check.scan(context, first).settled for ban in bans))]
        # The ends of the sentences that have been passed, in tokens and in characters. A prompt may begin the first.
        begun = [first + start for start, _ in sentences(f"{self.string[first:]}\n")] if waits else []
        self.opens_freely = opens_freely and (turn is None or not any(map(str.isalnum, self.string[first:])))
        self._passed: tuple[Span, ...] = ((0, min([end, *begun[-1:]])),)

    @classmethod
    def of(cls, guide: Guide, vocabulary: Vocabulary, prompt: Sequence[int], schema: Schema | None = None) -> "Text":
        opens_freely = bool(guide.scopes) and not (guide.subjects or guide.required)
        manner = guide.may_fall_back, guide.reviews_sentences, opens_freely
        return cls(list(guide.bans), vocabulary, prompt, *manner, schema)

    def copy(self) -> "Text":
        other = copy.copy(self)
        vars(other).update(tokens=list(self.tokens), refusals=dict(self.refusals), _marks=list(self._marks))
        return other

    def is_aside(self, position: int) -> bool:
        """Whether the token at this position is part of the model's reasoning or of a tool call."""
        return self._marks[position].place.closer is not None

    @property
    def place(self) -> AsideState:
        return self._marks[-1].place

    @property
    def is_calling(self) -> bool:
        """Whether the text ends inside a tool call."""
        return self._asides.is_call(self.place)

    @property
    def is_open(self) -> bool:
        """Whether the text ends in something that more text could make an offence of."""
        mark = self._marks[-1]
        return bool(mark.pending) or min(mark.starts, default=mark.length) < mark.length

    @property
    def is_broken_off(self) -> bool:
        """Whether the text ends inside a character, or can't end here."""
        return bool(self._marks[-1].pending) or ends_in_escape(self.string) or not self._may_end(len(self.tokens))

    @property
    def has_called(self) -> bool:
        """Whether it has begun a tool call, or ends in one."""
        place = self._marks[-1].place
        return bool(place.closer) or (place.follows_call and not any(map(str.isalnum, self.string[place.begin :])))

    def has_said(self, count: int) -> bool:
        """Whether its first tokens call a tool, or say anything after the reasoning."""
        length, _, place, _ = self._marks[count]
        has_called = place.follows_call and place.begin > self._begin
        return has_called or any(map(str.isalnum, self.string[max(place.begin, self._begin) : length]))

    def has_answer(self, count: int) -> bool:
        """Whether its first tokens are more than an introduction."""
        said = CONTROL.sub("", self.string[self.begin : self._marks[count].length])
        return len(regex.findall(r"\p{Han}|\w+", said)) >= INTRODUCTION and not said.rstrip("\n *").endswith(":")

    @property
    def has_answered(self) -> bool:
        return self.has_answer(self.passed)

    @property
    def next_sentence(self) -> int:
        """The character at which the text that has yet to be read starts."""
        return max(self._passed[-1][1], self._marks[self.settled].length, self.begin)

    @property
    def begin(self) -> int:
        """The character at which the model's own guided text starts."""
        return max(self._guided.begin, self._begin)

    @property
    def passed(self) -> int:
        """The tokens of the sentences that have been read, or that need no reading."""
        return max(self._passed[-1][0], self.settled) if self.waits and not self.is_opening else len(self.tokens)

    @property
    def is_opening(self) -> bool:
        """Whether it is in a first sentence that settles unread."""
        return self.opens_freely and len(self._passed) == 1

    @property
    def _guided(self) -> AsideState:
        """The place at the end, or just before it if the last token opened an aside."""
        return next((mark.place for mark in self._marks[:-3:-1] if not mark.place.closer), self._marks[-1].place)

    def unread(self, is_over: bool) -> Span | None:
        """The next sentence that is finished, and that has yet to be read."""
        if not self.waits or self._guided.closer:
            return None
        place, (position, start) = self._marks[-1].place, self._passed[-1]
        start = max(start, self._guided.begin if self._guided.begin > self._begin else 0)
        text = self.string[: place.begin] if place.closer else self.string
        end = sentence_end(text, start, is_over or bool(place.closer))
        if end is None and len(self.tokens) - max(position, self.position(start)) > LONGEST_SENTENCE:
            end = last_break(text, start, len(text))
        return (start, end) if end and end > start else None

    def pass_to(self, end: int) -> None:
        """Note that the sentence that ends at this character is acceptable."""
        self._passed += ((bisect_left(self._marks, end, key=lambda mark: mark.length), end),)

    def spelt(self, edit: Edit) -> tuple[int, int, tuple[int, ...]]:
        """The first token that an edit changes, the first after those, and the tokens that take their place."""
        marks, first = self._marks, self.position(edit.start)
        while first > self.settled and marks[first].pending:
            first -= 1
        ends = (n for n in range(first + 1, len(marks)) if marks[n].length >= edit.end and not marks[n].pending)
        last = next(ends, len(self.tokens))
        text = self.string[marks[first].length : edit.start] + edit.text + self.string[edit.end : marks[last].length]
        return first, last, self._spell(CONTROL.sub("", text)) if text else ()

    def json_string(self, place: int) -> Span | None:
        """The prompt may have begun the JSON."""
        return json_string(self.string, self._guided.begin if self._guided.begin > self._begin else 0, place)

    def is_key(self, finding: Finding) -> bool:
        """Whether it lies within a key that the schema names, which is the caller's text and not the model's."""
        span = self._among(self._schema.keys, finding.start) if self._schema else None
        return bool(span and finding.end <= span[1] and earlier_keys(self.string, span[0]) is not None)

    @property
    def is_choosing(self) -> bool:
        """Whether it ends in the start of a string that the schema lists."""
        return self._is_choosing(len(self.string)) and not self.string.endswith('"')

    def _is_choosing(self, length: int) -> bool:
        return bool(self._schema and self._among(self._schema.choices, length - 1))

    def _among(self, strings: frozenset[str], place: int) -> Span | None:
        """The JSON string at a place, if it is one of these, or may become one."""
        if not (span := strings and self.json_string(place)) or span[0] == span[1]:
            return None
        written = self.string[span[0] : span[1] + 1]  # with its closing quote, if it has come
        return span if any(f'{own}"'.startswith(written) for own in strings) else None

    def is_clean_with(self, edit: Edit) -> bool:
        """Whether nothing banned would start in the text that an edit brings."""
        passage = Passage(self.string[: edit.start] + edit.text + self.string[edit.end :], self.begin)
        findings = (ban.check.scan(passage, edit.start).found for ban in self.bans)
        return not any(found and found.start < edit.start + len(edit.text) for found in findings)

    def masks_at(self, place: int, own: str) -> list[str]:
        """A rule's own mask and then ours, as they would stand there. A number keeps two keys of an object apart."""
        masks = [fitted(mask, self.string[:place]) for mask in (own, *MASKS) if mask]
        if not ((span := self.json_string(place)) and (keys := earlier_keys(self.string, span[0]))):
            return masks
        count = sum(key.startswith(self.string[span[0] : place] + masks[0]) for key in keys)
        return [f"{masks[0]} {count + 1}", *masks] if count else masks

    def masks(self) -> list[Span]:
        masks = filter(None, {*MASKS, *(ban.term.handling.mask for ban in self.bans)})
        found = (regex.finditer(regex.escape(mask), self.string, regex.I, pos=self._begin) for mask in masks)
        return [own.span() for matches in found for own in matches]

    def end_of_reasoning(self) -> Sequence[int]:
        """The tokens after which an answer can follow."""
        return self._asides.end_of_reasoning(self._spell) if self.place.closer and not self.is_calling else ()

    def length_at(self, position: int) -> int:
        """The characters before a token."""
        return self._marks[position].length

    def offence(self, finding: Finding, ban: Ban) -> Offence:
        return Offence(self.position(finding.start), finding, ban)

    def learn(self, bans: list[Ban]) -> None:
        """Keep more bans from here on."""
        if bans:
            self.bans = [*self.bans, *bans]
            self._marks = [mark._replace(starts=mark.starts + (mark.length,) * len(bans)) for mark in self._marks]

    def write(self, token: int, is_last: bool) -> Offence | None:
        """Add a token, and return the earliest offence that the text is now sure to have, or one that declines."""
        offences = self._add(token, is_last)
        return min(offences, key=lambda own: (not own.ban.declines, own.position, -own.ban.cost), default=None)

    def completes(self, token: int, stop: str) -> bool:
        """Whether a stop string would end within this next token."""
        return stop in self.string[max(len(self.string) + 1 - len(stop), 0) :] + self._table.text(token)

    def may_overlap(self, finding: Finding, term: Term) -> bool:
        """Whether more text could complete a match of another term's that starts before this one's end."""
        pairs = zip(self.bans, self._marks[-1].starts, strict=True)
        return any(start < finding.end and ban.term is not term and ban.cost == math.inf for ban, start in pairs)

    def overlapping(self, finding: Finding, term: Term, is_over: bool) -> list[Offence]:
        """The other terms' matches that share a character with it."""
        place, found = self._marks[-1].place, []
        passage = self._passage(place, len(self.string), is_over)
        for ban in (ban for ban in self.bans if ban.term is not term and ban.cost == math.inf):
            start = max(self.length_at(self.settled), self.begin)
            while (other := ban.check.scan(passage, start).found) and other.start < finding.end:
                found += [self.offence(other, ban)] * (other.end > finding.start)
                start = other.start + 1
        return found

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
        refused = self.string[place : finding.end] if finding.reason not in ("misspelling", "topic") else ""
        misspellings = Misspellings(refused, place, self._table.of_word) if refused else None
        refusal = Refusal(self.tokens[position], ban, misspellings)
        self.rewind(position)
        self.refusals[position] = (*self.refusals.get(position, ()), refusal)

    def bar(self, tokens: list[int], ban: Ban) -> None:
        """Refuse these tokens as the next one."""
        position = len(self.tokens)
        self.refusals[position] = (*self.refusals.get(position, ()), *(Refusal(token, ban, None) for token in tokens))

    def rewind(self, length: int) -> None:
        del self.tokens[length:], self._marks[length + 1 :]
        self.string, self.settled = self.string[: self._marks[-1].length], min(self.settled, length)
        self.refusals = {position: here for position, here in self.refusals.items() if position <= length}
        self._passed = self._passed[: bisect_right(self._passed, length, key=lambda end: end[0])]

    def settle(self, is_over: bool) -> None:
        """Settle as much as no check can take back."""
        mark, count, most = self._marks[-1], len(self.tokens), self.passed
        if self.unread(is_over):
            return
        if is_over or not (self.bans or self.waits) or any(last.place.closer for last in self._marks[-2:]):
            self.settled = count
            return
        passage = self._passage(mark.place, mark.length, False)
        waiting = (check.scan(passage, 0).settled for check, _ in self._misspellings())
        edge = min([mark.place.undecided, *mark.starts, *waiting])
        edge = begun_name(self.string, edge) if self._holds_names else edge
        places = (n for n in range(most, self.settled, -1) if self._marks[n].length <= edge and self._is_break(n))
        overdue = range(min(count - HELD // 2, most), self.settled, -1) if count - self.settled >= HELD else ()
        self.settled = next(filter(self._may_end, chain(places, overdue)), self.settled)

    def _is_break(self, position: int) -> bool:
        mark = self._marks[position]
        if self._is_choosing(mark.length):  # it may have to be given up whole
            return False
        if self.string[mark.length - 1 : mark.length] == "-" and self.json_string(sign := mark.length - 1) == (
            sign,
            sign,
        ):
            return False  # a mask would take the place of a number's sign too
        if self.waits and _INDENTED.match(self.string, mark.length):  # the line that it opens may be left out
            return False
        return not mark.pending and (not self._by_sentence or bool(SENTENCE_END.match(self.string, mark.length)))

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
        self.string += piece
        self.tokens.append(token)
        place, length = self._asides.after(before.place, self.string), len(self.string)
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
            while start <= len(passage.text):
                finding, settled = ban.check.scan(passage, start)
                if finding is None:
                    break
                found.append((finding, ban))
                start, settled = finding.start + 1, len(passage.text)
            later.append(settled)
        found += [(check.scan(passage, 0).found, ban) for check, ban in self._misspellings()]
        offences = [self.offence(finding, ban) for finding, ban in found if finding and not self.is_key(finding)]
        return [offence for offence in offences if not self._is_paid(offence)], tuple(later)

    def _is_paid(self, offence: Offence) -> bool:
        """A word that is only discouraged stays, if the model has chosen it again in spite of its cost."""
        token, cost = self.tokens[offence.position], offence.ban.cost
        earlier = self.refusals.get(offence.position, ())
        return cost < math.inf and any(refusal.token == token and refusal.ban.cost >= cost for refusal in earlier)

    def _misspellings(self) -> Iterator[tuple[Misspellings, Ban]]:
        refusals = (refusal for position, here in self.refusals.items() if position >= self.settled for refusal in here)
        return ((refusal.misspellings, refusal.ban) for refusal in refusals if refusal.misspellings)

    def position(self, character: int) -> int:
        """The token in which a character starts, or the first that isn't settled."""
        position = bisect_right(self._marks, character, key=lambda mark: mark.length + bool(mark.pending)) - 1
        return min(max(position, self.settled), len(self.tokens) - 1)

    def _passage(self, place: AsideState, end: int, is_final: bool) -> Passage:
        return Passage(self.string[: max(end, self._begin)], max(place.begin, self._begin), is_final)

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
