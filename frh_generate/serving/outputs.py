"""Settled tokens as what a client sees: the answer up to a stop string, with reasoning and tool calls apart."""

import codecs
import math

from ..checks.base import CONTROL, Check, Passage
from ..head.chat import CHANNEL
from ..steering.checking import has_discouraged
from ..steering.decoder import Reply
from ..steering.outcome import finish_reason
from ..steering.required import lacking
from ..steering.text import Text
from .calls import channels, tool_calls, without_tags
from .models import Served
from .requests import Delta, Ending, ServedRequest

_THINK = "<think>"


class OutputProcessor:
    """It tells the request's listener of each piece, and at last of the ending."""

    def __init__(self, request: ServedRequest, served: Served) -> None:
        vocabulary = served.head.vocabulary
        self.request, self._form, self._vocabulary, self._served = request, request.form, vocabulary, served
        # Some models reason in a block that their template doesn't know. It is guided, and yet shown as reasoning.
        shown = [_THINK] * bool(vocabulary.chat.closing and not request.schema)
        self._text = Text([], vocabulary, request.prompt, schema=request.schema, shown=shown)  # it knows the asides
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._read = len(self._text.string)  # characters that have been dealt with
        self._answer, self._shown = "", 0
        self._lengths = [0]  # of the answer, after each token
        self._calls, self._is_stopped, self._was_aside, self.is_over = 0, False, False, False

    @property
    def tokens(self) -> list[int]:
        return self._text.tokens

    def catch_up(self, reply: Reply) -> None:
        """Show what the reply has newly settled."""
        has_more = reply.has_settled(len(self.tokens) + 1)
        for token in reply.draft.text.tokens[len(self.tokens) : reply.settled]:
            self._add(token)
            self._lengths.append(len(self._answer))
            if self._is_stopped or self._find_stop(reply):
                return self._end(reply, is_at_limit=False)
        if not reply.is_over:
            return self._show(self._held(reply)) if has_more else None
        is_cut = reply.draft.given_up_at is None and reply.draft.setting.ends.isdisjoint(self.tokens[-1:])
        self._flush(is_cut)
        self._end(reply, is_at_limit=not self._find_stop(reply) and is_cut)

    def fail(self, error: Exception) -> None:
        self.is_over = True
        self.request.listen(error)

    def _add(self, token: int) -> None:
        text, table = self._text, self._vocabulary.tokens
        before, was_call = text.place, text.is_calling
        text.impose(token)
        if self._form.is_raw:
            self._answer += "" if token in table.special else self._decoder.decode(table.read(token))
            return
        after = text.place
        if before.closer and (after.begin != before.begin or not after.closer):
            self._aside(after.begin, was_call, is_whole=True)
        if not after.closer:
            self._read = max(self._read, after.begin)
        self._answer_to(after.begin if after.closer else after.undecided)
        if after.closer and not text.is_calling and CHANNEL not in self._vocabulary.chat.tags:
            self._aside(after.undecided, False, is_whole=False)

    def _flush(self, is_cut: bool) -> None:
        if self._form.is_raw:
            self._answer += self._decoder.decode(b"", True)
        elif self._text.place.closer:
            self._aside(len(self._text.string), self._text.is_calling, is_whole=not is_cut)
        else:
            self._answer_to(len(self._text.string))

    def _take(self, end: int) -> str:
        text, self._read = self._text.string[self._read : end], max(end, self._read)
        return text

    def _answer_to(self, end: int) -> None:
        self._answer += CONTROL.sub("", self._take(end))
        if (self._was_aside or self.request.schema) and not self._shown:
            self._answer = self._answer.lstrip()

    def _aside(self, end: int, is_call: bool, is_whole: bool) -> None:
        start, text, self._was_aside = self._read, self._take(end), True
        reasoning, call = ("", self._with_tags(start, end)) if is_call else (without_tags(text), "")
        if CHANNEL in self._vocabulary.chat.tags and not is_call:
            reasoning, call = channels(text)
        if reasoning and self._form.shows_reasoning:
            self.request.listen(Delta(reasoning, is_reasoning=True))
        if call and is_whole:
            schemas = {name: tool.parameters for name, tool in self._form.tools.items()}
            for own in tool_calls(call, schemas, self._served.tokenizer)[: 1 if self._form.stops_at_call else None]:
                self.request.listen(own)
                self._calls += 1
            self._is_stopped = self._form.stops_at_call

    def _with_tags(self, start: int, end: int) -> str:
        """A stretch in which each control token but the reply's last is spelt out."""
        text, table, pieces = self._text, self._vocabulary.tokens, []
        for position, token in enumerate(self.tokens):
            piece = text.string[max(text.length_at(position), start) : min(text.length_at(position + 1), end)]
            if piece and token in table.added:
                piece = table.text(token) * (token not in self._served.setting.ends)
            pieces.append(piece)
        return "".join(pieces)

    def _find_stop(self, reply: Reply) -> bool:
        """Cut the answer at a stop string, or earlier if that leaves a banned word, as `carp` of `carpenter`."""
        places = [place for stop in self._form.stops if (place := self._answer.find(stop, self._shown)) >= 0]
        if not places:
            return False
        self._answer = self._answer[: min(places)]
        checks = _sure_checks(reply)
        while len(self._answer) > self._shown:
            passage = Passage(self._answer)
            if not (found := [own.start for check in checks if (own := check.scan(passage, self._shown).found)]):
                break
            self._answer = self._answer[: min(*found, len(self._answer) - 1)]
        return True

    def _held(self, reply: Reply) -> int:
        """Where the answer could still be cut: at a stop string, or before what that would leave of a ban."""
        if not self._form.stops:
            return len(self._answer)
        starts = range(max(self._shown, len(self._answer) - max(map(len, self._form.stops))), len(self._answer) + 1)
        begun = next(n for n in starts if any(stop.startswith(self._answer[n:]) for stop in self._form.stops))
        passage = Passage(self._answer[:begun], is_final=False)
        return min([begun, *(check.scan(passage, self._shown).settled for check in _sure_checks(reply))])

    def _show(self, end: int) -> None:
        if end > self._shown:
            self.request.listen(Delta(self._answer[self._shown : end]))
            self._shown = end

    def _end(self, reply: Reply, is_at_limit: bool) -> None:
        self._show(len(self._answer))
        count, answer, concept, served = len(self.tokens), self._answer, self.request.guide.concept, self._served
        reached = [pair for pair in reply.draft.taken_back if pair[0] < count]
        taken_back = [(min(self._lengths[position], len(answer)), own) for position, own in reached]
        outcome = reply.outcome(0, count, answer)
        missing = [] if self._calls else lacking(concept, answer)
        reason = finish_reason(outcome, is_at_limit)
        reason = "tool_calls" if self._calls and reason == "stop" else reason
        is_flawed = concept is not None and has_discouraged(answer, concept, served.head, served.calibrator())
        self.is_over = True
        tokens = min(count, self.request.limit)
        self.request.listen(
            Ending(reason, answer, tokens, taken_back, missing, outcome.status, is_flawed, outcome.reported)
        )


def _sure_checks(reply: Reply) -> list[Check]:
    return [ban.check for ban in reply.draft.text.bans if ban.cost == math.inf]
