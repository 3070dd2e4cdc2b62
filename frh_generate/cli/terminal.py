"""All that a command prints. It is UTF-8, and no user's or model's text can drive the terminal."""

import io
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e]")  # the last five reorder the text after them


def visible(text: str) -> str:
    """Control characters as escapes, apart from tabs and line breaks. JSON stays valid, and means the same."""
    return _CONTROL.sub(lambda match: ("\\x{:02x}" if match[0] < " " else "\\u{:04x}").format(ord(match[0])), text)


def show(text: str = "") -> None:
    print(visible(text))


def show_raw(text: str) -> None:
    """For text that is already visible and has our own colours, or that goes to another program."""
    print(text, end="", flush=True)


def note(text: str) -> None:
    """A message that isn't part of the result."""
    print(visible(text), file=sys.stderr)


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Each warning is shown once, without the source line that raised it."""
    seen = set()

    def warn(message: object, *_: Any, **__: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            note(f"frh: warning: {message}")

    usual, warnings.showwarning = warnings.showwarning, warn
    try:
        yield
    finally:
        warnings.showwarning = usual
