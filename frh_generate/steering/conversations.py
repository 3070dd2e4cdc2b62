"""What `check` is given: texts, and conversations in the format of chat templates."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

from ..errors import ConceptError, check_texts
from ..head.chat import Turn
from ..io.text import MAX_CHARACTERS

Conversation = Sequence[Mapping[str, Any]]


class Given(NamedTuple):
    text: str  # a conversation's last message
    is_request: bool = False  # that is the user's
    turns: Sequence[Turn] = ()  # those before the user's last message
    request: str | None = None  # that message, in a conversation


def items_of(given: str | Conversation | Iterable[str | Conversation]) -> list[Given]:
    """An empty text is clean, since a reply can be one."""
    items: list[Any] = (
        [given] if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable) else [*given]
    )
    if items and all(isinstance(item, Mapping) and "role" in item for item in items):
        items = [items]
    found = [
        _last(item, number) if isinstance(item, list | tuple) else Given(item) for number, item in enumerate(items)
    ]
    check_texts("text", [text if not isinstance(text, str) or text.strip() else "." for text, *_ in found])
    earlier = [text for own in found for text in (own.request, *chain(*own.turns)) if text and text.strip()]
    if earlier:
        check_texts("earlier message", earlier)
    if any(len(text) > MAX_CHARACTERS for text in (*(own.text for own in found), *earlier)):
        raise ConceptError(f"A text has at most {MAX_CHARACTERS:,} characters.")
    return found


def _last(messages: Sequence[Any], number: int) -> Given:
    name = f"The conversation at index {number}"
    if not messages or not all(isinstance(message, Mapping) and "role" in message for message in messages):
        raise ConceptError(f"{name} must be a list of messages, each with a 'role' and its 'content'.")
    if (role := messages[-1]["role"]) not in ("user", "assistant"):
        raise ConceptError(f"{name} must end with the message to check, the user's or the assistant's, not {role!r}.")
    turns: list[Turn] = []
    for before, message in pairwise([{"role": ""}, *messages]):
        if message["role"] == "user":
            unanswered = [turns.pop().asked] if before["role"] == "user" else []
            turns.append(Turn(" ".join([*unanswered, _text(message, name)]), ""))
        elif message["role"] == "assistant" and turns:
            turns[-1] = turns[-1]._replace(reply=_text(message, name).strip())
    return Given(_text(messages[-1], name), role == "user", turns[:-1], turns[-1].asked if turns else None)


def _text(message: Mapping[str, Any], name: str) -> str:
    """Of a message in parts, only the text is read. One that only calls a tool, or refuses, has none."""
    content = message.get("content")
    if isinstance(content, list) and all(isinstance(part, Mapping) for part in content):
        texts = [part["text"] for part in content if "text" in part]
    else:
        texts = [] if content is None and message["role"] == "assistant" else [content]
    if not all(isinstance(text, str) for text in texts):
        raise ConceptError(f"{name} has a message whose 'content' is neither a text nor a list of parts.")
    return "\n".join(texts)
