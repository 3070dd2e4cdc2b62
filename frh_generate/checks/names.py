"""The whole name that a finding is a part of, and the other names by which it could be given away."""

from collections.abc import Iterable, Iterator

import regex

from ..lexicon import graph
from ..lexicon.descriptions import content_words, is_content_word
from ..lexicon.forms import is_common, is_homograph
from .base import Finding, Passage, Scan
from .patterns import Patterns

ALIAS = "alias"

_WORD = r"\p{Lu}(?:\.|[\p{L}\p{M}\d]*(?:-\p{L}+)*)"
_BEFORE = regex.compile(rf"(?r)(?:\b({_WORD})(?: |\Z)){{0,3}}")
_INSIDE = regex.compile(r"(?<=[\w,] )")  # a sentence
_AFTER = regex.compile(rf"(?: (?:& )?({_WORD})){{0,3}}")
_OF, _MAY_BE_OF = regex.compile(rf" of (?:the )?{_WORD}"), regex.compile(r" of(?: the)? ?\Z")
_REST = regex.compile(r"(?:(?:[.@/:-]|(?<=(?<![\d-])\d{1,3}),(?=\d{3}\b))?\w)*")  # of a number or an address
_MAY_GO_ON = regex.compile(r"(?: &? ?|[.@/:-]|,\d{0,3})?\Z")
_IN_SENTENCE = r"(?<=\b(?:\p{Ll}+,?|M[rs]s?\.?|Dr\.?) )"
_INTRODUCED = (
    r"(?: \(|[^.\n]{0,40}(?:known as|referred to as|nicknamed|(?:,|also|is|often) called) )"
    r"(?:the )?[\"“*]{0,2}(?:[Tt]he )?"
)
_SENSES = 2  # of a name, whose other names count


def begun_name(text: str, end: int) -> int:
    """Where the name starts that leads up to this place, if one does. The `Visit` that opens a sentence is no part."""
    before = _BEFORE.match(text, 0, end)
    for first, last in sorted(before.spans(1), reverse=True) if before else ():
        if not _may_name(text[first:last]) or (not _INSIDE.match(text, first) and is_common(text[first:last].lower())):
            break
        end = first
    return end


def has_names(entries: Iterable[str]) -> bool:
    return any(not is_common(entry.split()[0]) for entry in entries)


def whole_name(text: str, finding: Finding) -> Finding:
    """`William Shakespeare` for `Shakespeare`, and `New York City` for `New York`."""
    start, end, reason = finding
    if _may_be_part(text, finding) and (rest := _REST.match(text, end)):
        end = rest.end()
    start += text[start - 1 : start] == "\\" and end > start + 1  # the `n` of a line break's escape
    if _is_title(text[start:end]) and (owner := _OF.match(text, end)):
        end = owner.end()
    if not (text[start].isupper() and (after := _AFTER.match(text, end))):
        return Finding(start, end, reason)
    for first, last in after.spans(1):
        if not _may_name(text[first:last]):
            break
        end = last
    return Finding(begun_name(text, start), end, reason)


def may_go_on(text: str, name: Finding) -> bool:
    """Whether more text could make it longer."""
    if _is_title(text[name.start : name.end]) and _MAY_BE_OF.match(text, name.end):
        return True
    return (text[name.start].isupper() or _may_be_part(text, name)) and bool(_MAY_GO_ON.match(text, name.end))


def _is_title(word: str) -> bool:
    """A common word with a capital, such as `Bank`, which `of` may join to a name."""
    return word.istitle() and word.isalpha() and is_common(word.lower())


class Aliases:
    """A name's parts, its initials, WordNet's other names for it, and any name that is introduced after its mask."""

    def __init__(self, found: str, whole: str, mask: str, asked: str) -> None:
        """The words that the user has `asked` with give nothing away."""
        sources = [source for name, source in _aliases(found, whole) if not regex.search(rf"\b{name}\b", asked)]
        self._patterns = Patterns([*sources, rf"(?<={regex.escape(mask)}{_INTRODUCED})\p{{Lu}}\w"])

    def scan(self, passage: Passage, start: int) -> Scan:
        found, settled = self._patterns.scan(passage, start)
        return Scan(found and found._replace(reason=ALIAS), settled)

    def find_all(self, text: str) -> Iterator[Finding]:
        return (found._replace(reason=ALIAS) for found in self._patterns.find_all(text))


def _aliases(found: str, whole: str) -> Iterator[tuple[str, str]]:
    """Each as a pattern, and the same with its surroundings.

    A common word counts only where it stands alone, and at a sentence's start only if it is the name's last.
    """
    own = regex.findall(_WORD, found)
    for word in dict.fromkeys(word for word in regex.findall(_WORD, whole) if len(word) > 2 and _may_name(word)):
        if not is_common(word.lower()):
            yield regex.escape(word), rf"\b{regex.escape(word)}\b"
        elif word in own:
            place = rf"(?:{_IN_SENTENCE}|(?<!\w ?))" if word == own[-1] else _IN_SENTENCE
            yield regex.escape(word), rf"{place}{regex.escape(word)}\b(?! \p{{Lu}})"
    senses = [row for name in (found, whole) for row in list(graph.senses(name, ["eng"]))[:_SENSES]]
    lemmas = [own for own in map(graph.lemmas, senses) if found in own or whole in own]
    others = [name for own in lemmas for name in own if all(word[0].isupper() for word in content_words(name))]
    names = [regex.escape(name) for name in dict.fromkeys(others) if name not in (found, whole) and _may_name(name)]
    for initials in dict.fromkeys("".join(regex.findall(r"\b\p{Lu}", name)) for name in (found, whole, *others)):
        if len(initials) > 1 and not graph.senses(initials, ["eng"]) and is_content_word(initials):
            names += [rf"{initials}\p{{Lu}}?", r"\.".join(initials)]
    yield from ((name, rf"\b{name}(?!\w)") for name in names)


def _may_be_part(text: str, finding: Finding) -> bool:
    last = text[finding.end - 1]
    return last.isdigit() or (last.isalpha() and finding.reason in ("pattern", ALIAS))


def _may_name(word: str) -> bool:
    return is_content_word(word) or is_homograph(word) or (len(word) == 2 and word.endswith("."))
