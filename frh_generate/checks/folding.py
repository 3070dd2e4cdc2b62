"""The form in which texts and words are compared."""

import unicodedata
from functools import cache

import regex

from ..lexicon.words import APOSTROPHES, is_unspaced

# A character's kind. SIGN is punctuation, emoji, and the scripts whose words have no spaces between them.
LETTER, DIGIT, SPACE, SIGN, UNSEEN = "a", "0", " ", ".", ""

# Accents, Hebrew and Arabic vowel points, variation selectors, and characters of no width.
_IGNORED = regex.compile(r"[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u0652\ufe00-\ufe0f\p{Cf}]")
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
    symbols = text.lower() if text.isascii() else "".join([fold_character(character)[0] for character in text])
    return " ".join(_JOINT.sub(" ", symbols).split())


def kind_before(text: str, place: int) -> str:
    """The kind of the last character that can be seen."""
    kinds = (fold_character(text[earlier])[1] for earlier in reversed(range(place)))
    return next(filter(None, kinds), SPACE)


def are_joined(before: str, after: str) -> bool:
    """Whether characters of these kinds belong to one word. They don't in `dog2`."""
    return before == after and after in (LETTER, DIGIT)
