"""Text in UTF-8, or in UTF-16 with its byte-order mark, in any line endings, and perhaps compressed with gzip."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from ..errors import ConceptError
from .paths import BINARY_SUFFIXES, STANDARD_INPUT, UNREAD, suffix

MAX_CHARACTERS = 1_000_000  # in a text that is read whole, or in one line of a file that is streamed
# A gzip file may unpack to this many bytes, and to this many more for each byte that it has.
FREE_EXPANSION, MAX_EXPANSION = 10_000_000, 200
_GZIP = b"\x1f\x8b"


def read_lines(path: str, longest: int = MAX_CHARACTERS) -> Iterator[str]:
    """Each line, with its line break."""
    piped, name = path == STANDARD_INPUT, title(path)
    try:
        with open(sys.stdin.fileno() if piped else path, "rb", closefd=not piped) as file:
            _check_kind(path)
            unpacked: Any = io.BufferedReader(_Unpacked(file, name)) if file.peek(2)[:2] == _GZIP else file
            is_wide = unpacked.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)  # Excel's "Unicode Text"
            with io.TextIOWrapper(unpacked, "utf-16" if is_wide else "utf-8-sig") as text:
                for number, line in enumerate(iter(partial(text.readline, longest + 1), ""), 1):
                    if "\0" in line:
                        raise ConceptError(f"{name} has a zero byte at line {number}, so isn't text. Save it as UTF-8.")
                    if len(line) > longest:
                        raise too_long(name, number, longest)
                    yield line
    except UnicodeError as error:
        raise ConceptError(f"{name} isn't UTF-8 text. Save it as UTF-8.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ConceptError(f"{name} is a gzip file that is damaged or cut short: {error}.") from error
    except OSError as error:
        raise ConceptError(f"Can't read {name}: {error.strerror or error}.") from error


def read_text(path: str) -> str:
    return joined(read_lines(path), title(path), MAX_CHARACTERS)


def joined(lines: Iterable[str], name: str, most: int) -> str:
    text = io.StringIO(newline="")
    for line in lines:
        if text.tell() + len(line) > most:
            raise ConceptError(f"{name} is too long: at most {most:,} characters.")
        text.write(line)
    return text.getvalue()


def peek(lines: Iterator[str], count: int, blank: str | None = None) -> tuple[list[str], Iterator[str]]:
    """The first lines that hold more than `blank` characters, and all the lines again."""
    found: list[str] = []
    seen = []
    for line in lines:
        seen.append(line)
        found += [line] if line.strip(blank) else []
        if len(found) == count:
            break
    return found, chain(seen, lines)


def title(path: str) -> str:
    return "Standard input" if path == STANDARD_INPUT else path


def too_long(name: str, number: int, longest: int) -> ConceptError:
    return ConceptError(f"{name} is too long at line {number}: at most {longest:,} characters.")


def _check_kind(path: str) -> None:
    if (kind := suffix(path)) in UNREAD:
        raise ConceptError(f"Can't read {path}: {kind} files aren't supported. {UNREAD[kind]}.")
    if kind in BINARY_SUFFIXES:
        raise ConceptError(f"{path} is a table, and not a text. Name one of its columns.")


class _Unpacked(io.RawIOBase):
    """What a gzip file holds, for as long as that stays in proportion to what was read of the file."""

    def __init__(self, file: io.BufferedReader, name: str) -> None:
        self._packed, self._name, self._size = _Counted(file), name, 0
        self._gzip = gzip.GzipFile(fileobj=self._packed, mode="rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._size += (count := self._gzip.readinto(buffer))
        if self._size > FREE_EXPANSION + MAX_EXPANSION * self._packed.size:
            raise ConceptError(f"{self._name} unpacks to over {MAX_EXPANSION} times its size. Unpack it first.")
        return count


class _Counted(io.RawIOBase):
    """A pipe can't tell how much of it was read."""

    def __init__(self, file: io.BufferedReader) -> None:
        self._file, self.size = file, 0

    def readinto(self, buffer: Any) -> int:
        self.size += (count := self._file.readinto(buffer))
        return count
