"""An entry of a list as its words and the gaps between them, and the ways in which a text may space it.

A gap is a short string of marks. " " stands for any space, a tab for a soft break, "-" for any joining sign, and
"*" for markup.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from ..lexicon.forms import is_acronym, is_homograph, may_be_together
from ..lexicon.grammar import ABBREVIATIONS, GRAMMAR_WORDS, is_abbreviation, is_grammar_word
from ..lexicon.words import APOSTROPHES
from .folding import symbols_of

_HYPHENS = "-\u2010\u2011\u2012\u2013\u2212\ufe63\uff0d"
_MARKS = {
    **dict.fromkeys(f"{_HYPHENS}_+", "-"),
    **dict.fromkeys(APOSTROPHES, "'"),
    **dict.fromkeys('"“”«»[]', '"'),
    **dict.fromkeys("*~`®™©\\", "*"),
    **{pause: pause for pause in ".,!?:"},
    **{"\t": "\t", "\r": "\t", "\n": "\n", "\u2028": "\n", "\u2029": "\n\n"},
}
_TAG = regex.compile(r"</?(?!(?:p|li|div|t[dhr])>)[a-z]{1,8}>")  # one that starts a block parts two phrases
_LONGEST_GAP = 12
_NEW_BLOCK = regex.compile(r"\n\s*\n|\n\s*[-*] ")  # a blank line, or a list's next item
_PAUSE = regex.compile(r"[,!?:]|\.(?=.*\s)|(?<=\s)-")  # what parts two phrases, unless the entry has it too

_ALPHANUMERIC = r"[\p{L}\p{M}\p{N}]"
_AROUND = r"""\[\].,!?:*®™©"“”'’"""  # signs that a text may leave off a word
_BARE = regex.compile(rf"""[\["“*]{{0,3}}({_ALPHANUMERIC}(?:.*{_ALPHANUMERIC})?)[{_AROUND}]{{0,3}}""")
_ENTRY_GAP = regex.compile(
    rf"""(?x)( (?:(?<={_ALPHANUMERIC})[{_AROUND}]{{1,3}}|(?<=\S))\ (?:[{_HYPHENS}]\ )?
    | (?<={_ALPHANUMERIC}) (?!(?<=\d)\.\d) [{_HYPHENS}_.{APOSTROPHES.replace("`", "")}] (?={_ALPHANUMERIC})
    | (?<={_ALPHANUMERIC})(?=&{_ALPHANUMERIC}) | (?<={_ALPHANUMERIC}&)(?={_ALPHANUMERIC}) )"""
)


def mark_at(text: str, place: int) -> tuple[str, int] | None:
    """The markup that starts here, which a reader doesn't see, and its end. It is "" if the text ends inside it."""
    if "\ud800" <= text[place] <= "\udfff":  # a control token
        return "*", place + 1
    tag = _TAG.match(text, place, partial=True) if text[place] == "<" else None
    return tag and ("" if tag.partial else "\t" if tag[0] == "<br>" else "*", tag.end())


def mark_of(character: str) -> str | None:
    """What a character is in a gap, if it can stand in one."""
    return _MARKS.get(character) or (" " if character.isspace() else None)


@lru_cache(4096)
def widened(gap: str, mark: str, piece: str | None) -> str | None:
    """The gap with one more mark, unless no entry could have that. Inside a word, it follows a `piece` of that."""
    gap = gap if mark == " " == gap[-1:] else gap + mark
    if len(gap) > _LONGEST_GAP or _NEW_BLOCK.search(gap):
        return None
    if piece and (_has_other_pause(gap, piece, "") or (mark.isspace() and piece != "i" and piece in GRAMMAR_WORDS)):
        return None
    return gap


class ListEntry(NamedTuple):
    text: str
    words: tuple[str, ...]
    gaps: tuple[str, ...]  # between them

    @classmethod
    def of(cls, text: str) -> "ListEntry":
        text = " ".join(text.split())
        if text.isalnum():
            return cls(text, (text,), ())
        bare = _BARE.fullmatch(text)
        is_meant = not bare or is_grammar_word(bare[1]) or len(symbols_of(bare[1])) < 2  # as in `So,` and `A*`
        words, gaps = [], [""]
        parts = _ENTRY_GAP.split(bare[1] if bare and not is_meant else text)
        for gap, word in zip(["", *parts[1::2]], parts[::2], strict=True):
            gaps[-1] += "".join(mark_of(character) or "-" for character in gap)
            if symbols_of(word):  # or it is only an accent, and the gap goes on
                words.append(word)
                gaps.append("")
        if len(words) > 2:  # a longer phrase may have a comma anywhere
            gaps = [f"{gap}," if " " in gap else gap for gap in gaps]
        return cls(text, tuple(words), tuple(gaps[1:-1]))

    def is_written_as(self, words: Sequence[Sequence[str]], gaps: Sequence[str]) -> bool:
        """Whether a text is this entry, given that it has its letters. Each word is its pieces and their gaps."""
        whole = ["".join(word[::2]) for word in words]
        return (
            all(map(_may_be_split, self.words, words))
            and all(map(_may_part, self.gaps, gaps, words, words[1:]))
            and (not gaps or any(gap.strip("*") for gap in gaps) or self._may_be_together("".join(whole)))
            and (bool(gaps) or _has_its_capitals(self.words[0], whole[0]))
        )

    def _may_be_together(self, written: str) -> bool:
        """Capitals can show that it is the entry and no other word, as in `Dominos` for `Domino's`."""
        own = "".join(self.words)
        is_name = own.isupper() or (not own.islower() and not is_grammar_word(self.words[0]))
        return not any(self.gaps) or (is_name and written.startswith(own)) or may_be_together(self.text, written)


def _may_be_split(own: str, written: Sequence[str]) -> bool:
    """`Wal-Mart` and `Wal Mart` are `Walmart`, but `met a` isn't `Meta`, nor `she'll` `Shell`."""
    pieces, gaps = written[::2], written[1::2]
    if any(map(str.isupper, own[1:])) and "".join(pieces).startswith(own):  # as in `Linked In`
        return True
    for before, gap, after in zip(pieces, gaps, pieces[1:], strict=False):
        is_number = before[-1].isdigit() and after[0].isdigit()
        if is_number and gap.strip("*"):
            return False
        is_name = before.isdigit() and len(after) > 1 and after.istitle()  # as in `7 Up`
        if any(map(str.isspace, gap)) and not (is_name or (_stands_alone(before) and _stands_alone(after))):
            return False
        if "'" in gap and (is_grammar_word(before) or after.lower() == "t"):
            return False
    return True


def _stands_alone(piece: str) -> bool:
    return piece.isdigit() or (len(piece) > 1 and not is_grammar_word(piece))


def _may_part(own: str, gap: str, before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether a gap can stand between two words where the entry has its `own`."""
    if before[-1][-1].isdigit() and after[0][0].isdigit() and not gap.strip("*"):
        return False
    return not _has_other_pause(gap, before[-1], f"{own}," if after[0].lower() in ABBREVIATIONS else own)


def _has_other_pause(gap: str, before: str, own: str) -> bool:
    """Whether a gap has a comma, a dash or a sentence's end that the entry's `own` lacks."""
    return any(pause not in own and not (pause == "." and is_abbreviation(before)) for pause in _PAUSE.findall(gap))


def _has_its_capitals(own: str, written: str) -> bool:
    """`us` isn't `US`, and `HTTPS` is no plural of `HTTP`."""
    if not own.isupper() or written == own:
        return True
    return not is_homograph(own) and not (written == f"{own}S" and is_acronym(own))
