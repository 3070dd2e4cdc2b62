"""The exceptions that the package raises on purpose, and common checks."""

from collections.abc import Iterable, Mapping
from numbers import Integral


class ConceptError(ValueError):
    """A request that frh_generate refuses. The message names the cause."""


class EngineError(OSError):
    """The server that runs the model has failed."""


def whole_number(name: str, value: object, least: int, most: int | None = None) -> int:
    """`value` as an int, if it is one within the bounds."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= least and (most is None or number <= most):
            return number
    bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise ConceptError(f"{name} must be a whole number {bounds}, got {value!r}.")


def check_texts(noun: str, texts: object) -> list[str]:
    """One text or many as a list, if each has something to read."""
    if not isinstance(texts, Iterable) or isinstance(texts, bytes | Mapping):
        raise ConceptError(f"Expected a {noun} or a list of {noun}s, got {type(texts).__name__}.")
    listed = [texts] if isinstance(texts, str) else list(texts)
    if not listed:
        raise ConceptError(f"The list of {noun}s is empty.")
    for index, text in enumerate(listed):
        subject = f"The {noun}" if len(listed) == 1 else f"The {noun} at index {index}"
        if not isinstance(text, str):
            raise ConceptError(f"{subject} must be a string, got {type(text).__name__}.")
        if not text.strip():
            raise ConceptError(f"{subject} is empty.")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise ConceptError(f"{subject} isn't valid Unicode at character {error.start}.") from error
    return listed


def check_chat(chat: bool, system: object, thinking: bool) -> dict[str, object]:
    """The options of a chat that aren't at their defaults."""
    if system is not None:
        check_texts("system message", [system])
    changed = ({} if system is None else {"system": system}) | ({} if thinking else {"thinking": False})
    if changed and not chat:
        raise ConceptError("A system message, and turning thinking off, work only in a chat. Add --chat or chat=True.")
    return changed
