"""A tool call that breaks its strict schema, or a rule that covers it, is written again as a reply in JSON.

So one way serves each family's format, and a call that is in order reaches the client as the model wrote it.
"""

import json
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

from ..steering.checking import Found, watcher
from ..steering.conversations import Given
from ..steering.grammar import Grammar, Schema
from ..steering.guide import Guide
from .models import Served
from .requests import Ending, Form, ServedRequest, ToolCall

Place = tuple[Any, Any]  # a list or an object, and a key in it
_GAP = "\0the value"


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
        self._earlier, self._endings, self._reported = "", list[Ending](), list[Found]()
        self.failure: Ending | None = None  # of a call that couldn't be mended, with which the reply ends

    async def mended(self, call: ToolCall) -> ToolCall | None:
        """None from the first one on that can't be."""
        tool, whole = self._asked.form.tools[call.name], {"name": call.name, "arguments": json.loads(call.arguments)}
        if not (self.failure or await self._in_thread(self._fits, call.name, whole["arguments"])):
            await self._rewrite(whole, (whole, "arguments"), tool.parameters, Guide())
        for place in list(_strings(whole, "arguments")) if tool.guide.concept or tool.guide.watch else ():
            if not self.failure and await self._in_thread(self._breaks, tool.guide, place[0][place[1]]):
                await self._rewrite(whole, place, {"type": "string"}, replace(tool.guide, watch=None))
        if self._endings and not (self.failure or await self._in_thread(self._fits, call.name, whole["arguments"])):
            self.failure = self._endings[-1]._replace(reason="content_filter", text="", outcome="declined")
        self._earlier += f"{_dumped(whole)}\n"
        return None if self.failure else call._replace(arguments=_dumped(whole["arguments"]))

    def ending(self, ending: Ending) -> Ending:
        """The reply's, with what was done to its calls."""
        taken_back = [(len(ending.text), own) for later in self._endings for _, own in later.taken_back]
        ending = ending._replace(
            taken_back=ending.taken_back + taken_back, reported=(*ending.reported, *self._reported)
        )
        if failure := self.failure:
            return ending._replace(reason=failure.reason, text=ending.text + failure.text, outcome=failure.outcome)
        outcomes = {ending.outcome, *("masked" if own.outcome == "masked" else "rewritten" for own in self._endings)}
        return ending._replace(
            outcome=next(own for own in ("cut", "declined", "masked", "rewritten", "unchanged") if own in outcomes)
        )

    def _fits(self, name: str, arguments: Any) -> bool:
        """The grammar wants the keys in the schema's order."""
        tool, vocabulary = self._asked.form.tools[name], self._served.head.vocabulary
        if not tool.is_strict:
            return True
        schema, end = Schema.of(tool.parameters), self._served.setting.end

        def ordered(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            return dict(sorted(pairs, key=lambda pair: schema.source.find(f"{_dumped(pair[0])}: {{")))

        texts = map(_dumped, (arguments, json.loads(_dumped(arguments), object_pairs_hook=ordered)))
        grammar = Grammar(schema, vocabulary, frozenset([end]))
        return any(grammar.fits([*vocabulary.spell_text(text), end]) for text in texts)

    def _breaks(self, guide: Guide, text: str) -> bool:
        self._reported += guide.watch(Given(text)) if guide.watch else ()
        return bool(guide.concept and watcher(guide.concept, self._served.head, self._served.calibrator())(Given(text)))

    async def _rewrite(self, whole: Any, place: Place, schema: Any, guide: Guide) -> None:
        """The model reads the call up to one value, and writes that value. The others stay."""
        (holder, key), asked = place, self._asked
        holder[key] = _GAP
        begun = self._earlier + _dumped(whole).partition(_dumped(_GAP))[0].rstrip()
        prompt = [*asked.form.unreasoned, *self._served.head.vocabulary.spell_text(begun)]
        limit = int(min(asked.limit, max(self._served.context - len(prompt), 1)))
        again = partial(replace, asked, guide=guide, form=Form(), schema=Schema.of(schema), cancelled=Event())
        self._endings.append(ending := await self._write(again(prompt=prompt, limit=limit)))
        if ending.reason == "stop":
            holder[key] = json.loads(ending.text)
        else:
            self.failure = ending._replace(text=ending.text if ending.outcome == "declined" else "")


def _strings(holder: Any, key: Any) -> Iterator[Place]:
    if isinstance(value := holder[key], str):
        yield from [(holder, key)] * bool(value.strip())
    elif isinstance(value, dict | list):
        for inner in value if isinstance(value, dict) else range(len(value)):
            yield from _strings(value, inner)


def _dumped(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
