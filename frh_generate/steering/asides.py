"""What guidance leaves to the model: its own reasoning block and its tool calls."""

import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

import regex

from ..checks.base import FIRST_CONTROL
from ..checks.layout import JSON_OBJECT
from ..head.chat import CALLS, CHANNEL, REASONING
from ..head.vocabulary import Vocabulary
from .grammar import Schema

_MESSAGE, _END = "<|message|>", "<|end|>"
_NEVER = "(?!)"
_OFFERED = regex.compile(  # a tool's schema, and not just any object that has a name
    r'(?|"function":\s*\{\s*"name":\s*("[^"\\]+")'
    r'|"name":\s*("[^"\\]+"),\s*(?:"description":\s*"(?:[^"\\]|\\.)*+",\s*)?"parameters")'
)
_UNQUOTED = r"""(?<![`'"]|[^.!?:] )"""  # a tag in the middle of a sentence is only mentioned
_JSON = rf"\G[\s;,]*{JSON_OBJECT}"


class AsideState(NamedTuple):
    """Where a reply stands. Numbers count characters."""

    begin: int  # of the aside or of the guided text that it is in
    closer: regex.Pattern[str] | None = None  # what will end the aside, if it is in one
    undecided: int = 0  # from here on, the text may be the start of a tag
    follows_call: bool = False


class Asides:
    """Finds the asides of replies to one prompt. A tag counts only if the chat template knows it, or it is `shown`.

    Under a schema, a call is the whole reply, and may be an object that names one of the schema's tools.
    """

    def __init__(
        self, vocabulary: Vocabulary, prompt: Sequence[int], schema: Schema | None = None, shown: Sequence[str] = ()
    ) -> None:
        self._tokens, chat = vocabulary.tokens, vocabulary.chat._replace(tags=[*vocabulary.chat.tags, *shown])
        self.symbols, self._tags = _symbols(vocabulary)
        first = [(self._tag(tag), self._tag(REASONING[tag])) for tag in chat.tags if tag in REASONING]
        later = [
            (_UNQUOTED + self._tag(tag), self._tag(CALLS[tag])) for tag in chat.tags if tag in CALLS and not schema
        ]
        if CHANNEL in chat.tags:
            shown = rf"{self._tag(CHANNEL)}(?:final.*?|commentary){self._tag(_MESSAGE)}"
            first.append(("to=", shown))
            later.append((f"{self._tag(CHANNEL)}|{self._tag(_END)}", shown))
        quoted = [json.dumps(name, ensure_ascii=False) for name in schema.calls] if schema else []
        if chat.calls_in_json and not schema:
            quoted = _OFFERED.findall(self._tokens.text(*prompt))
        if names := "|".join(map(regex.escape, set(quoted))):
            sequel = ', "arguments"' if schema else ""  # an answer may have a name too
            first.append((rf'[;,]?\s*\{{\s*(?:"type":\s*"function",\s*)?"name":\s*(?:{names}){sequel}', _JSON))
        first += [(self._tag(tag), self._tag(CALLS[tag])) for tag in chat.tags if tag in CALLS]
        self._closer = next((REASONING[tag] for tag in chat.tags if tag in REASONING), "")
        self._calls = {_JSON, *map(self._tag, CALLS.values())}  # their closers
        # Those that can only begin a reply, and those that can come anywhere but in the middle of a sentence.
        self._first = [(regex.compile(rf"\s*{opener}").match, regex.compile(closer)) for opener, closer in first]
        self._later = [(regex.compile(opener).search, regex.compile(closer)) for opener, closer in later]

    def after(self, place: AsideState, text: str) -> AsideState:
        """The place at the end of `text`, from the place at the end of a start of it."""
        has_passed_tag = True
        while has_passed_tag:
            place, has_passed_tag = self._next(place, text)
        return place

    def _next(self, place: AsideState, text: str) -> tuple[AsideState, bool]:
        if place.closer:
            closed = place.closer.search(text, place.undecided, partial=True)
            if closed and not closed.partial:
                return AsideState(closed.end(), None, closed.end(), self.is_call(place)), True
            return place._replace(undecided=closed.start() if closed else place.undecided), False
        undecided = len(text)
        for find, closer in self._first + self._later if place.undecided == place.begin else self._later:
            if not (opened := find(text, place.undecided, partial=True)):
                continue
            if not opened.partial:
                return AsideState(opened.start(), closer, opened.start()), True
            undecided = min(undecided, opened.start())
        return place._replace(undecided=undecided), False

    def end_of_reasoning(self, spell: Callable[[str], Sequence[int]]) -> Sequence[int]:
        """The tokens of the tag that closes it."""
        added = {self._tokens.text(token): token for token in self._tokens.added}
        return [added[self._closer]] if self._closer in added else spell(self._closer)

    def is_call(self, place: AsideState) -> bool:
        return place.closer is not None and place.closer.pattern in self._calls

    def _tag(self, tag: str) -> str:
        return self._tags.get(tag) or regex.escape(tag) or _NEVER


def _symbols(vocabulary: Vocabulary) -> tuple[dict[int, str], dict[str, str]]:
    """The character that stands for each control token, by its id and by its text."""
    tokens, ends = vocabulary.tokens, REASONING | CALLS
    written = [
        part for tag in vocabulary.chat.tags for part in ((tag, ends[tag]) if tag in ends else (tag, _MESSAGE, _END))
    ]
    added = {tokens.text(token): token for token in tokens.added}
    tags = {tag: chr(FIRST_CONTROL + number) for number, tag in enumerate(written, 1) if tag and tag in added}
    return dict.fromkeys(tokens.special, chr(FIRST_CONTROL)) | {
        added[tag]: symbol for tag, symbol in tags.items()
    }, tags
