"""The form in which texts and words are compared, and where one word ends and the next begins."""

import unicodedata
from functools import cache

import regex

from ...lexicon.words import APOSTROPHES, is_unspaced

# A character's kind. SIGN is punctuation, emoji, and the scripts whose words have no spaces between them.
LOWER, UPPER, DIGIT, SPACE, SIGN, UNSEEN = "a", "A", "0", " ", ".", ""

# Accents, Hebrew and Arabic vowel points, variation selectors, and characters of no width.
_IGNORED = regex.compile(r"[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u064b-\u0652\ufe00-\ufe0f\p{Cf}]")
_PLAIN = str.maketrans("øłđħı", "oldhi")  # Unicode doesn't decompose these
_JOINED = {(LOWER, LOWER), (UPPER, LOWER), (UPPER, UPPER), (DIGIT, DIGIT)}


@cache
def fold_character(character: str) -> tuple[str, str]:
    """What a character is compared as, and its kind."""
    if character in APOSTROPHES:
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
    return symbols, UPPER if category in ("Lu", "Lt") else LOWER if category[0] in "LM" else _other(category)


def _other(category: str) -> str:
    return DIGIT if category == "Nd" else SIGN


def is_edge(before: str, after: str) -> bool:
    """Whether a word can end between characters of these kinds. It can in `isParis` and `dog2`."""
    return (before, after) not in _JOINED


def fold(text: str) -> str:
    """A word or phrase without its letter case, accents and extra spaces."""
    return " ".join("".join([fold_character(character)[0] for character in text]).split())
