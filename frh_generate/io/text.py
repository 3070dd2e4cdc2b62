"""UTF-8 text, with or without a byte-order mark, in any line endings."""

import sys
from collections.abc import Iterator
from functools import partial

from ..errors import ConceptError

MAX_CHARACTERS = 1_000_000  # in a text that is read whole, or in one line of a file that is streamed
STANDARD_INPUT = "-"


def read_lines(path: str) -> Iterator[str]:
    """Each line, with its line break."""
    piped, name = path == STANDARD_INPUT, _name(path)
    try:
        with open(sys.stdin.fileno() if piped else path, encoding="utf-8-sig", closefd=not piped) as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_CHARACTERS + 1), ""), 1):
                if "\0" in line:
                    raise ConceptError(f"{name} isn't UTF-8 text. Save it as UTF-8.")
                if len(line) > MAX_CHARACTERS:
                    raise ConceptError(f"{name} is too long at line {number}: at most {MAX_CHARACTERS:,} characters.")
                yield line
    except UnicodeDecodeError as error:
        raise ConceptError(f"{name} isn't UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise ConceptError(f"Can't read {name}: {error.strerror}.") from error


def read_text(path: str) -> str:
    lines, length = [], 0
    for line in read_lines(path):
        if (length := length + len(line)) > MAX_CHARACTERS:
            raise ConceptError(f"{_name(path)} is too long: at most {MAX_CHARACTERS:,} characters.")
        lines.append(line)
    return "".join(lines)


def _name(path: str) -> str:
    return "Standard input" if path == STANDARD_INPUT else path
