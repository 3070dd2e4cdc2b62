"""Characters that a text spells out, as JSON, HTML and URLs do: `\\u00e9`, `&nbsp;` and `%20`."""

import html
import re
from urllib.parse import unquote

import regex

OPENERS = "\\&%"

_ESCAPE = regex.compile(
    r"""(?xi)
    \\ (?: (?-i:[nrtf"'/]) | ud[89ab]\p{AHex}{2} \\ud[c-f]\p{AHex}{2} | u(?!d[89a-f])\p{AHex}{4} | x\p{AHex}{2} )
    | & \#? [a-z0-9]{1,10} ;
    | %[0-7]\p{AHex} | %[cd]\p{AHex} (?&tail) | %e\p{AHex} (?&tail){2} | %f[0-4] (?&tail){3}
    (?(DEFINE) (?P<tail> %[89ab]\p{AHex} ) )
    """
)
_AFTER_ESCAPE = re.compile(r"(?i)(?<=\\[nrtf])|(?<=\\u[\da-f]{4})|(?<=\\x[\da-f]{2})|(?<=%[\da-f]{2})")
_LONGEST = 12  # characters of an escape


def escape_at(text: str, place: int) -> tuple[str, int] | None:
    """The character that is spelt out here, and where its escape ends. It is "" if the text ends before that."""
    if not (match := _ESCAPE.match(text, place, partial=True)):
        return None
    if match.partial:
        return "", len(text)
    character = _decoded(match[0])
    return (character, match.end()) if len(character) == 1 else None


def follows_escape(text: str, place: int) -> bool:
    """Whether the letter or digit before this place ends an escape, and so is no part of a word."""
    return bool(_AFTER_ESCAPE.match(text, place))


def ends_in_escape(text: str) -> bool:
    """Whether the text ends in the start of one."""
    places = (place for place in range(max(len(text) - _LONGEST, 0), len(text)) if text[place] in OPENERS)
    return any(escape_at(text, place) == ("", len(text)) for place in places)


def _decoded(escape: str) -> str:
    if escape[0] == "&":
        return html.unescape(escape)
    if escape[0] == "%":
        return unquote(escape)
    if len(escape) == 2:
        return {"n": "\n", "r": "\r", "t": "\t", "f": "\f"}.get(escape[1], escape[1])
    units = (part[1:].zfill(4) for part in escape.split("\\")[1:])
    return bytes.fromhex("".join(units)).decode("utf-16-be")
