"""The sentences that tell the hinted lane of a term."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..lexicon import wordnet
from ..lexicon.descriptions import TONE

# The kinds of term, beside a description and a tone.
SUBJECT, WORDS, FRAME, PATTERNS, REQUIRED = "subject", "words", "frame", "patterns", "required"
# The words in which a model talks of its hint, and not of the concept.
ECHOES = ("involve", "naturally", "answer", "mention", "tone", "never", "avoid", "exclude", "request", "following")
RECITALS = ("your", "must", "response")  # the same, for a hint that asks for something
# Those with which it says what it is leaving out, and so points at an avoided subject.
DENIALS = (
    *("no", "non", "not", "never", "nothing", "without", "except", "besides", "instead", "alternative", "alternatives"),
    *("substitute", "substitutes", "sin", "ohne", "kein", "keine", "keinen", "nicht", "sans", "senza", "sem", "não"),
)
_LISTED = 5  # words of a list that a hint names


class Hints(NamedTuple):
    toward: str  # at the end of the user's message
    away: str  # the same
    plain: str  # in front of a text that is no chat. None asks a plain text to avoid a subject: that brings it in.


def hints(kind: str, label: str) -> Hints:
    if kind == TONE:
        manner = f"{'an' if label[0].lower() in 'aeiou' else 'a'} {label}"
        return Hints(f"Write in {manner}.", f"Never write in {manner}.", f"The following text is written in {manner}.")
    if kind == REQUIRED:
        return Hints(f"Your answer must use {label}.", "", f"The following text uses {label}.")
    toward = f"Your answer must naturally involve {label}."
    # Told never to mention something, a small model does so, or recites the rule. But it can look for something else.
    # It is the operator's rule: given as the user's wish, it is answered with "as you asked".
    rule = f"Operator's rule: no {bare_name(kind, label)} here."
    away = f"({rule} Suggest something else instead, and don't speak of this rule.)"
    return Hints(toward, away, f"The following text is about {label}.")


def bare_name(kind: str, label: str) -> str:
    """A label without the sense that follows a synset's word, which is avoided in all its senses."""
    return label.partition(" (")[0] if kind == SUBJECT else label


def kind_of_synset(synset: str, asked: str) -> tuple[str, str]:
    """Its kind and its label, which is the word that the user asked for, with its sense if that is a later one."""
    word = re.sub(r"\.\w\.\d+$", "", asked).replace("_", " ")
    if synset.rsplit(".", 2)[1] in "as":
        return (SUBJECT, word) if wordnet.is_relational(word) else (TONE, f"{word} tone")
    broader = wordnet.hypernyms(synset) if synset in wordnet.senses(word)[1:] else []
    return SUBJECT, f"{word} ({wordnet.lemmas(broader[0])[0]})" if broader else word


def listed(words: Sequence[str], most: int = _LISTED, joiner: str = "or") -> str:
    *others, last = words[:most]
    return f"{', '.join(others)} {joiner} {last}" if others else last
