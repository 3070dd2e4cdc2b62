"""What becomes of a tool call that breaks its strict schema, or a rule that covers it.

A value is written again as a reply in JSON. So one way serves each family's format, and a call that is in order reaches
the client as the model wrote it.
"""

import json
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from threading import Event
from typing import Any, NamedTuple

from ..checks.base import Finding
from ..checks.layout import fitted
from ..checks.names import whole_name
from ..concepts.handling import DECLINE, MASK
from ..steering import fallback
from ..steering.checking import Found, watcher
from ..steering.conversations import Given
from ..steering.grammar import Schema
from ..steering.guide import Guide
from ..steering.outcome import STATUSES, Status
from ..steering.text import MASKS
from ..steering.trace import TakenBack
from .arguments import Shape, fits
from .models import Served
from .requests import GREEDY, Ending, Form, ServedRequest, Tool, ToolCall

_GAP = "\0the value"


class _Place(NamedTuple):
    holder: Any  # a list or an object
    key: Any
    shape: Shape


class _Withheld(Exception):
    """The call can't be mended. Its arguments are the reply's finish reason, and what is said in the call's place."""


class Mender:
    """For the calls of one reply. `write` has a reply written, and `in_thread` runs what would hold up the server."""

    def __init__(
        self,
        served: Served,
        asked: ServedRequest,
        write: Callable[[ServedRequest], Awaitable[Ending]],
        in_thread: Callable[..., Awaitable[Any]],
    ) -> None:
        self._served, self._asked, self._write, self._in_thread = served, asked, write, in_thread
        self._earlier, self._taken, self._reported = "", list[TakenBack](), list[Found]()
        self._outcomes: list[Status] = []
        self.reason = self.fallback = ""  # of a withheld call, with which the reply ends

    async def mended(self, call: ToolCall) -> ToolCall | None:
        tool, whole = self._asked.form.tools[call.name], {"name": call.name, "arguments": json.loads(call.arguments)}
        try:
            await self._mend(whole, tool)
        except _Withheld as withheld:
            self.reason, self.fallback = withheld.args
            self._outcomes.append("declined" if self.reason == "content_filter" else "rewritten")
            return None
        self._earlier += f"{_dumped(whole)}\n"
        return call._replace(arguments=_dumped(whole["arguments"]))

    def ending(self, ending: Ending) -> Ending:
        """The reply's, with what was done to its calls."""
        return ending._replace(
            reason=self.reason or ending.reason,
            text=ending.text + self.fallback,
            outcome=max([ending.outcome, *self._outcomes], key=STATUSES.index),
            taken_back=ending.taken_back + [(len(ending.text), own) for own in self._taken],
            reported=(*ending.reported, *self._reported),
        )

    async def _mend(self, whole: dict[str, Any], tool: Tool) -> None:
        if not (tool.is_strict or tool.guide.concept or tool.guide.watch):
            return
        top = _Place(whole, "arguments", Shape.of(tool.parameters))
        was_valid = await self._in_thread(fits, whole["arguments"], tool.parameters)
        if tool.is_strict and not was_valid:
            await self._rewrite(whole, top, tool.parameters, Guide())
        for text, place in list(_texts(top)):
            if found := await self._in_thread(self._findings, tool.guide, text):
                await self._act(whole, place, found, replace(tool.guide, watch=None))
        if (was_valid or tool.is_strict) and not await self._in_thread(fits, whole["arguments"], tool.parameters):
            raise _Withheld("content_filter", "")

    def _findings(self, guide: Guide, text: str) -> tuple[Found, ...]:
        self._reported += guide.watch(Given(text)) if guide.watch else ()
        return (
            watcher(guide.concept, self._served.head, self._served.calibrator())(Given(text)) if guide.concept else ()
        )

    async def _act(self, whole: Any, place: _Place | None, found: tuple[Found, ...], guide: Guide) -> None:
        """Take each rule's action. A number or a key has no `place`, since nothing could stand in for it."""
        assert guide.concept
        pairs = [(own, next(term for term in guide.concept.rules if term.rule == own.term)) for own in found]
        self._taken += [TakenBack(own.text, own.text, term.rule, own.reason) for own, term in pairs]
        for _, term in (pair for pair in pairs if pair[1].handling.action == DECLINE):
            said, tokens = guide.fallbacks.get(term) or guide.fallback, self._served.head.vocabulary.tokens
            raise _Withheld("content_filter", tokens.text(*said.bare) if said else fallback.DECLINE)
        if place is None:
            raise _Withheld("content_filter", "")
        text = place.holder[place.key]
        spans = [(whole_name(text, Finding(own.start, own.end, own.reason)), term.handling) for own, term in pairs]
        if any(handling.action != MASK for _, handling in spans):
            kept = (
                "" if place.shape.choices else f" {_dumped(text[: min(span.start for span, _ in spans)].rstrip())[:-1]}"
            )
            return await self._rewrite(whole, place, place.shape.as_string, guide, kept.removesuffix(' "'))
        masked, end = "", 0
        for span, handling in sorted(spans, key=lambda pair: pair[0]):
            mask = fitted(handling.mask or MASKS[0], text[: span.start])
            masked += f"{text[end : span.start]}{mask}" * (span.start >= end)
            end = max(end, span.end)
        place.holder[place.key] = masked + text[end:]
        self._outcomes.append("masked")
        if await self._in_thread(self._findings, guide, masked + text[end:]):
            raise _Withheld("content_filter", "")

    async def _rewrite(self, whole: Any, place: _Place, schema: Any, guide: Guide, kept: str = "") -> None:
        """The model reads the call up to one value, and writes on from what is `kept` of it. The others stay.

        It is greedy, so that a fact comes up again and is withheld.
        """
        asked, spell = self._asked, self._served.head.vocabulary.spell_text
        place.holder[place.key] = _GAP
        prompt = [*asked.form.unreasoned, *spell(self._earlier + _dumped(whole).partition(_dumped(_GAP))[0].rstrip())]
        begun = spell(kept) if kept else ()
        if (limit := int(min(asked.limit, self._served.context - len(prompt)))) <= len(begun):
            raise _Withheld("length", "")
        again = replace(asked, prompt=prompt, guide=guide, limit=limit, sampling=GREEDY, form=Form(), cancelled=Event())
        ending = await self._write(replace(again, schema=Schema.of(schema), begun=begun))
        if ending.reason != "stop":
            raise _Withheld(ending.reason, "")
        place.holder[place.key] = json.loads(ending.text)
        self._outcomes.append("masked" if ending.outcome == "masked" else "rewritten")


def _texts(place: _Place) -> Iterator[tuple[str, _Place | None]]:
    """The strings with their places, and then without one the numbers, and the keys that the schema doesn't name."""
    if isinstance(value := place.holder[place.key], dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            if isinstance(key, str) and key.strip() and not place.shape.names(key):
                yield key, None
            yield from _texts(_Place(value, key, place.shape.at(key)))
    elif isinstance(value, str):
        yield from [(value, place)] * bool(value.strip())
    elif type(value) in (int, float):
        yield str(value), None


def _dumped(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
