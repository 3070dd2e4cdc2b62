"""The shape of a reply: its lists, tables, labels and JSON, which must stay right when a part of it changes."""

from typing import NamedTuple

import regex

from .base import CONTROL, Finding
from .sentences import Span, sentence_end, sentences

_REACH = 200  # characters in which a sentence's start is looked for
_MARKER = regex.compile(r"(?P<indent>[^\S\n]*)(?:(?P<number>\d{1,3}[.)] +)|(?P<sign>[-*+•] +|\|))?")
_HEADING = regex.compile(r"\s*(?:#+ )?\W*(?:\d{1,3}[.)] )?")
_LABELS = regex.compile(r"(?:\W*+\w++(?: \w++){0,2}[^\w\n]{0,3}:(?=\W))*")
_FIELD = regex.compile(r"(?r):[^\w\s]{0,3}\s|\||(?<=[\[,] *)\"")
_LETTER = regex.compile(r"[\p{L}\p{N}]")
JSON_OBJECT = r"""(?P<object>\{(?:[^{}"]++|"(?:[^"\\]|\\.)*+"|(?&object))*+\})"""
_JSON_START = regex.compile(r"\{\s*\"|\[\s*[\"{\d]")
_JSON_PART = regex.compile(r"(?P<string>\"(?:[^\"\\\n]|\\.)*+(?P<closed>\")?)|[\[\]{}]")
_SPACE, _SPACE_BEFORE = regex.compile(r"\s*"), regex.compile(r"(?r)\s*")


class Edit(NamedTuple):
    start: int
    end: int
    text: str = ""


class Part(NamedTuple):
    """What goes if a finding is left out: an item of a list with its later lines, a table's row, or else a sentence."""

    start: int
    is_item: bool

    @classmethod
    def of(cls, text: str, sentence: int, finding: Finding) -> "Part":
        """`sentence` is where the finding's sentence starts. That may be in a line that introduces a list."""
        found = _first_letter(text, finding.start)
        line = _line_start(text, found)
        marker = _marker(text, line)
        is_item = bool(marker["number"] or marker["sign"]) and not _LETTER.search(
            text, marker.end(), max(sentence, line)
        )
        return cls(line if is_item else _skip(_SPACE, text, max(line, sentence)), is_item)

    def end(self, text: str, after: int, is_final: bool) -> int | None:
        """Where the text after it starts, unless that is still to be written. It reaches past `after`."""
        if self.is_item:
            indent = len(_marker(text, self.start)["indent"])
            later = regex.compile(rf"\n[^\S\n]{{0,{indent}}}(?=\S)").search(text, after - 1)
            end = later and later.start()
        else:
            end = self.start
            while end is not None and end < after:
                end = sentence_end(text, end, False)
            if (line_end := text.find("\n", after - 1, end)) >= 0:
                end = line_end
        if end is not None and (end := _skip(_SPACE, text, end)) < len(text):
            return end
        return len(CONTROL.sub("", text[-1:])) + len(text) - 1 if is_final else None

    def closed_up(self, text: str, end: int, earliest: int) -> Edit:
        """Without it. The next item takes its number, and the wider of the gaps on its two sides stays."""
        own, line = _marker(text, self.start), _line_start(text, end)
        later = _marker(text, line)
        follows = line > self.start and not _LETTER.search(text, line, end)  # and isn't itself the last that goes
        if self.is_item and own["number"] and later["number"] and own["indent"] == later["indent"] and follows:
            return Edit(own.end(), later.end())
        start = _skip(_SPACE, text, self.start)
        gap = _skip(_SPACE_BEFORE, text, start)
        before, after = text[gap:start], text[_skip(_SPACE_BEFORE, text, end) : end]
        if not CONTROL.sub("", text[end:]):
            return Edit(max(gap, earliest), end)
        if "\n" not in after or (gap <= earliest and not _LETTER.search(text, _line_start(text, gap), gap)):
            return Edit(start, end)
        lines = "\n" * max(after.count("\n") - before.count("\n"), 0) + after.rpartition("\n")[2]
        return Edit(max(gap + before.rfind("\n") + 1, earliest), end, lines)


def field_start(text: str, sentence: int, finding: Finding) -> int:
    """From where a finding's sentence may be written again. A number or bullet, a label, a key and other cells stay."""
    found = _skip(_LABELS, text, _skip(_HEADING, text, finding.start)) if finding.reason == "topic" else finding.start
    line = _line_start(text, found := _first_letter(text, found))
    start = max(sentence, _skip(_HEADING, text, line))
    if start < found and (field := _FIELD.search(text, start, found)):
        start = field.end()
    return min(_first_letter(text, start), found)


def has_label(text: str, field: int) -> bool:
    """Whether a field follows a label or another cell, which would be lost with it."""
    return bool(_LETTER.search(text, _skip(_HEADING, text, _line_start(text, field)), field)) and bool(
        _FIELD.search(text, max(field - 8, 0), field)
    )


def is_header(text: str, place: int) -> bool:
    """Whether it is in the first row of a table, which the table can't do without."""
    line = _line_start(text, place)
    return _marker(text, line)["sign"] == "|" and not (
        line and _marker(text, _line_start(text, line - 1))["sign"] == "|"
    )


def json_string(text: str, begin: int, place: int) -> Span | None:
    """What is between the quotes that hold a place in JSON, or an empty span if none do. None outside JSON."""
    while opening := _JSON_START.search(text, begin, place + 1):
        depth = 0
        for part in _JSON_PART.finditer(text, opening.start()):
            if part.end() > place:
                is_inside = part["string"] and part.start() < place
                return (part.start() + 1, part.end() - bool(part["closed"])) if is_inside else (place, place)
            depth += 0 if part["string"] else 1 if part[0] in "[{" else -1
            if not depth:
                begin = part.end()
                break
        else:
            return place, place
    return None


def earlier_keys(text: str, start: int) -> list[str] | None:
    """Those of its object, if the string whose quote is just before `start` names a member of one."""
    opened: list[list[str] | None] = [None]
    for part in _JSON_PART.finditer(text, 0, start - 1):
        if not part["string"]:
            opened = [*opened, [] if part[0] == "{" else None] if part[0] in "[{" else opened[:-1] or [None]
        elif opened[-1] is not None and text.startswith(":", _skip(_SPACE, text, part.end())):
            opened[-1].append(part[0][1:-1])
    return None if text[: start - 1].rstrip().endswith(":") else opened[-1]


def sentence_so_far(text: str) -> str:
    """The end of a text, from where the sentence began that its next word would be in."""
    line = CONTROL.sub("", text[-_REACH:]).rpartition("\n")[2]
    *_, (start, _) = sentences(f"{line} A")
    return line[start:].lstrip()


def fitted(mask: str, before: str) -> str:
    """With a capital if it begins a sentence, unless its first word has a spelling of its own, as `eBay` has."""
    is_first = not any(map(str.isalpha, sentence_so_far(before)))
    return mask[0].upper() + mask[1:] if is_first and regex.match(r"\p{Ll}+(?: |$)", mask) else mask


def _marker(text: str, line: int) -> regex.Match[str]:
    marker = _MARKER.match(text, line)
    assert marker
    return marker


def _skip(pattern: regex.Pattern[str], text: str, place: int) -> int:
    """Past what a pattern matches there, in its own direction."""
    if pattern.flags & regex.REVERSE:
        return match.start() if (match := pattern.match(text, 0, place)) else place
    return match.end() if (match := pattern.match(text, place)) else place


def _line_start(text: str, place: int) -> int:
    return text.rfind("\n", 0, place) + 1


def _first_letter(text: str, place: int) -> int:
    return letter.start() if (letter := _LETTER.search(text, place)) else place
