"""The form in which texts and words are compared."""

import unicodedata
from functools import cache

import regex

from ..lexicon.words import APOSTROPHES, is_unspaced

# A character's kind. SIGN is punctuation, emoji, and the scripts whose words have no spaces between them.
LETTER, DIGIT, SPACE, SIGN, UNSEEN = "a", "0", " ", ".", ""

_IGNORED = regex.compile(
    r"[\u0300-\u036f\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff"  # accents, and strokes through a letter
    r"\u0591-\u05bd\u05bf\u05c1\u05c2\u0610-\u061a\u064b-\u065f\u0670"  # Hebrew and Arabic vowel points
    r"\u0640\u07fa\u180a"  # the strokes that stretch a word in Arabic, N'Ko and Mongolian
    r"\p{Cf}\p{Default_Ignorable_Code_Point}]"  # characters of no width
)
_PLAIN = str.maketrans("øłđħı\u2010\u2012\u2212", "oldhi---")  # Unicode doesn't decompose these
_JOINT = regex.compile(r"(?<=[^\W_])[-_](?=[^\W_])")


@cache
def fold_character(character: str) -> tuple[str, str]:
    """What a character is compared as, and its kind."""
    if character in APOSTROPHES and character != "`":
        return "'", SIGN
    if character.isspace():
        return " ", SPACE
    symbols = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
    symbols, category = _IGNORED.sub("", symbols).translate(_PLAIN).replace(" ", ""), unicodedata.category(character)
    if not symbols:
        return "", UNSEEN
    # Korean has spaces, but joins its particles to the word before.
    if is_unspaced(character) or unicodedata.name(character, "").startswith("HANGUL"):
        return symbols, SIGN
    return symbols, LETTER if category[0] in "LM" else DIGIT if category == "Nd" else SIGN


def fold(text: str) -> str:
    """A word or phrase without its letter case and accents, and with one space between its parts."""
    return " ".join(_JOINT.sub(" ", symbols_of(text)).split())


def symbols_of(text: str) -> str:
    return text.lower() if text.isascii() else "".join([fold_character(character)[0] for character in text])


def kind_before(text: str, place: int) -> str:
    """The kind of the last character that can be seen."""
    kinds = (fold_character(text[earlier])[1] for earlier in reversed(range(place)))
    return next(filter(None, kinds), SPACE)


def are_joined(before: str, after: str) -> bool:
    """Whether characters of these kinds belong to one word. They don't in `dog2`."""
    return before == after and after in (LETTER, DIGIT)
