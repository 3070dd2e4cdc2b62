"""A list of words as it is typed or pasted. One that could be read in two ways is refused."""

import csv
import io
import json
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress

from pydantic import TypeAdapter

from ..errors import ConceptError
from .columns import fold
from .formats.delimited import DECLARED

SEPARATORS = ",;，、；､،"
NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:e[-+]?\d+)?%?")
HEADINGS = [f"{name}{ending}" for name in ("word", "term", "phrase", "keyword") for ending in ("", "s")]

_QUOTED = rf'(?<![^\s{SEPARATORS}])"(?:[^"]|"")*"'
_SEPARATOR = re.compile(rf"{_QUOTED}|([\t{SEPARATORS}])")
# The comma of `Apple, Inc.`, `10,000` or `2,4-D` parts nothing. While a text is split, a noncharacter stands for it.
_INNER_COMMA = re.compile(
    r"(?im),(?= ?(?:Inc|Ltd|LL[CP]|PLC|Corp|Co(?=\.)|GmbH|[JS]r|[NS]\.A|D\.C|L\.P)\.?[ \t]*(?:[,;]|$))"
    r"|(?<=\d),(?=000\b|\d-[a-z]|\d,\d-)|(?:(?<=[$€£]\d)|(?<=[$€£]\d\d)),(?=\d{3}\b)"
)
_KEPT_COMMA = "\ufdd0"
_COUNTED = re.compile(rf"([^\t]*[^\s,;:=])([ \t]|: |(?<!\d):| ?= ?| \()\s*({NUMBER.pattern})\)?\s*")
_NOTE = re.compile(r"\S(?::| [-–—=|]| ?(?:→|[-=]>)) \S|\S \([^()]+\)\s*(?:[,;]|$)")  # as in `tapestry - overused`
_COMMENT = re.compile(  # `C#` is none
    r"(?m)(?:^|[ \t])(?:#+|//)(?:[ \t].*)?$|^;+(?: .*)?$|^[ \t]*(?:[-=*_~]{3,}|```\w*)[ \t]*$"
)
_BULLET = re.compile(r"(?m)^[ \t]*(?:(?:[-*+–—]|\(?\d{1,5}[.)])[ \t]|\d{1,5}、|[•◦▪‣·●○■□])[ \t]*(?:\[[ xX]][ \t]+)?")
_MARKER = re.compile(r"(?m)^[ \t]*(?:[-–—](?=\w)|\d{1,5}[.)](?=[^\W\d])|[a-zA-Z]\) )")  # if every line has one
_CURLY = re.compile(rf'(?m)[“„«] ?([^“”„«»"\n]+?) ?[”“»](?=[ \t]*(?:[{SEPARATORS}]|$))')
_WRAPPED = re.compile(r"(?:(['`]|\*\*?|__?)(.+?)\1|[‘“「](.+)[’”」])")
_CLAUSE = re.compile(r", (?:but|yet|I|s?he|they|his|her|their|my) ")
_SENTENCE = 2000  # characters of a list that may end as a sentence does, in `, and Puma`
_RANKED = 10  # lines in falling order of their numbers, which no list of names has by chance
_PHRASE = 3  # words
_AS_JSON = "save the list as JSON, whose entries are taken as they are"

_Entries = list[str | tuple[str] | tuple[str, float]] | dict[str, float]  # a weight or a count may follow each
_JSON: TypeAdapter[_Entries] = TypeAdapter(_Entries)


def split_words(text: str) -> list[str]:
    """A JSON list, or entries that end at a line break, a tab, or a comma or semicolon of any script."""
    if (words := json_list(text)) is None and "\n" in (text := bare(text)).strip():
        words = without_counts(text)
    return entries(text) if words is None else words


def entries(text: str) -> list[str]:
    """Those of a `bare` text, which has one on each line, or several on each."""
    lines = list(filter(str.strip, text.split("\n")))
    unquoted = [re.sub(_QUOTED, "x", _INNER_COMMA.sub("", line)) for line in lines]
    for line in (line for line, own in zip(lines, unquoted, strict=True) if _NOTE.search(own)):
        raise ConceptError(
            f"{line.strip()[:80]!r} may be an entry with a note, or a table's row, and would then never match. "
            f"Put a note after ` # `. If it is one entry, put quotes round it, or {_AS_JSON}."
        )
    parts = [re.split(f"[\t{SEPARATORS}]", line.strip(" ")) for line in unquoted]
    several = [line for line, own in zip(lines, parts, strict=True) if len(list(filter(str.strip, own))) > 1]
    has_lone_entry = any(len(own) == 1 for own in (parts[:-1] if len(parts) > 2 else parts))
    if len(lines) == 1 or (several and not has_lone_entry):
        return cells(grid(re.sub(r"(,.*), (?:and|or) (?=[^,]*\Z)", r"\1, ", text) if len(text) < _SENTENCE else text))
    if several and not _are_phrases(lines, several):
        raise ConceptError(
            f"Other lines of the list have one entry each, so {several[0].strip()[:80]!r} may be one entry or several. "
            f"Give each entry a line of its own. Put quotes round one that has a comma, or {_AS_JSON}."
        )
    return cells([re.sub(r'^"(.+)"$', r"\1", line.strip(f" \t{SEPARATORS}"))] for line in lines)


def without_counts(text: str) -> list[str] | None:
    """The entries, if each line ends in a count or a weight. After a mere space, `Boeing 737` has none."""
    matches = [_COUNTED.fullmatch(line) for line in text.split("\n") if line.strip()]
    if not (counted := list(filter(None, matches))) or len(counted) < len(matches):
        return None
    names = [match[1].strip('"') for match in counted]
    if any(match[2] == " " for match in counted) and not _is_ranked(names, [match[3] for match in counted]):
        if len(names) > 1 and "".join(names).islower():
            raise ConceptError(
                f"The number that ends each line, as in {counted[0][0].strip()[:80]!r}, may be a count or a part of "
                f"the entry. Put a tab before a count, or {_AS_JSON}."
            )
        return None
    if any(match[2] != "\t" for match in counted):
        warnings.warn("The number that ends each line of the list is taken as a count, and left out.", stacklevel=1)
    return cells([name] for name in names)


def bare(text: str) -> str:
    """Without comments, rules, bullets and numbering, and with straight quotes round entries."""
    text = _BULLET.sub("", _COMMENT.sub("", DECLARED.sub("", "\n".join(text.splitlines()), 1)))

    lines = list(filter(str.strip, text.split("\n")))
    if len(lines) > 1 and all(map(_MARKER.match, lines)):
        text = _MARKER.sub("", text)
    if lines and all(line.strip()[0] == "|" for line in lines):
        raise ConceptError("The list is a Markdown table's rows. Give each entry a line of its own.")
    if lines and all(re.search(r"\w\|[\w|]", line) for line in lines):
        text = text.replace("|", ",")
    if len(lines) > 2 and all(re.match(r"\s*\d+ +[a-z]", line) for line in lines):
        raise ConceptError(
            f"The number that begins each line, as in {lines[0].strip()[:80]!r}, may be a count or a part of the "
            f"entry. Put a tab after a count, or {_AS_JSON}."
        )

    def straightened(match: re.Match[str]) -> str:
        follows_word = text[max(match.start() - 2, 0) : match.start()].rstrip(" ")[-1:].isalnum()
        return match[0] if follows_word else f'"{match[1]}"'

    return _CURLY.sub(straightened, text)


def grid(text: str) -> list[list[str]]:
    """The rows that aren't blank. Quotes round an entry are dropped."""
    commas = _SEPARATOR.sub(lambda match: "," if match[1] else match[0], _INNER_COMMA.sub(_KEPT_COMMA, text))
    reader = csv.reader(io.StringIO(commas, newline=""), skipinitialspace=True, strict=True)
    try:
        return [[cell.strip().replace(_KEPT_COMMA, ",") for cell in row] for row in reader if any(map(str.strip, row))]
    except csv.Error as error:
        raise ConceptError(f"Can't read the list of words: {error}. Check its quotes.") from error


def cells(rows: Iterable[Iterable[str]]) -> list[str]:
    """The entries, without a bullet before them or quotes or markup round them."""
    texts = (_BULLET.sub("", cell).strip() for row in rows for cell in row)
    return [(found[2] or found[3]) if (found := _WRAPPED.fullmatch(text)) else text for text in texts if text]


def heading(names: Iterable[str]) -> str | None:
    """The one name that is a column of words."""
    found = [name for name in names if fold(name) in HEADINGS]
    return found[0] if len(found) == 1 else None


def json_list(text: str, may_be_table: bool = False) -> list[str] | None:
    value = None
    with suppress(ValueError, RecursionError):
        value = _unwrapped(json.loads(text))
        found = (entry if isinstance(entry, str) else entry[0] for entry in _JSON.validate_python(value))
        return [entry.strip() for entry in found if entry.strip()]
    parts = list(value.values()) if isinstance(value, dict) else []
    lists = [part for part in parts if isinstance(part, list) and any(isinstance(entry, str) for entry in part)]
    if any(map(_is_keyed, parts)) or len(lists) > 1:
        raise ConceptError(
            'The words are nested in groups. Save them as one flat list, such as ["espresso", "latte"], or name one '
            "group with --words-column."
        )
    if not may_be_table and re.match(r"""\s*(\[[\s[]*["{]|\{\s*"|\[\s*'.*'\s*\]\s*$)""", text):
        raise ConceptError('The words start as JSON does, but aren\'t a list such as ["espresso", "latte"].')
    return None


def _are_phrases(lines: list[str], several: list[str]) -> bool:
    """Whether the commas lie inside phrases: each leads into a clause, or the other entries are whole phrases too."""
    has_names = any(all(part.strip()[:1].isupper() for part in re.split(f"[{SEPARATORS}]", own)) for own in several)
    others = set(lines) - set(several)
    are_long = 2 * sum(len(line.split()) >= _PHRASE for line in others) > len(others)
    return not has_names and (are_long or all(map(_CLAUSE.search, several)))


def _is_ranked(names: list[str], numbers: list[str]) -> bool:
    """Whether it is a list of frequencies."""
    with suppress(ValueError):
        counts = [float(number.replace(",", "").rstrip("%")) for number in numbers]
        return len(set(names)) >= max(_RANKED, len(names) / 2) and counts == sorted(counts, reverse=True)
    return False


def _unwrapped(value: object) -> object:
    """An object's only group of entries, if it is alone or under a heading. A second group may be words too."""
    if not isinstance(value, dict):
        return value
    groups = [key for key, part in value.items() if isinstance(part, list) or _is_keyed(part)]
    return value[groups[0]] if len(groups) == 1 and (len(value) == 1 or heading(groups)) else value


def _is_keyed(value: object) -> bool:
    """Whether it is an object with names for keys. A column that pandas saved has the rows' numbers."""
    return isinstance(value, dict) and not all(map(str.isdigit, value))
