"""What a free description means: a subject or a tone, and the words that carry it."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

from ..errors import ConceptError, check_texts
from . import wordnet

DESCRIPTION, TONE = "description", "tone"
MAX_DESCRIPTION = 300  # characters
MAX_EXAMPLES = 200

_MANNER = re.compile(r"(?:in )?(?:an? |the )?(.+) (tone|style|voice|manner)", re.IGNORECASE)
_MANNER_OF = re.compile(r"(?:in )?(?:an? |the )?(tone|style|voice|manner) of (.+)", re.IGNORECASE)
_EXCEPTION = re.compile(
    r"(?i)[ ,(]+(?:except(?:ing| for)?|excluding|other than|apart from|aside from|besides|but not|with the exception of"
    r"|excepto|salvo|außer|sauf) (.+?)\)?$"
)
_NEGATION = re.compile(
    r"(?i)\bnot\b|n['’]t\b|\bunrelated to\b|\boff[- ]topic\b"
    r"|^(?:any|every)(?:thing|one) (?:but|else|outside|beyond)\b|^all but\b"
    r"|\b(?:topic|subject|question|request|matter)s? (?:but|outside|beyond)\b"
    r"|\bnon-\w+ (?:topic|subject|question|request|matter|content)s?\b"
)


def understood(description: str) -> tuple[str, str, list[str]]:
    """The kind of term, its label and its words."""
    if not isinstance(description, str) or not re.search(r"\w", description):
        raise ConceptError(f"Expected a description in words, such as 'life at sea', got {description!r:.60}.")
    check_texts("description", description)
    if len(description) > MAX_DESCRIPTION:
        raise ConceptError(f"A description has at most {MAX_DESCRIPTION} characters: {description[:40]!r}...")
    text = " ".join(unicodedata.normalize("NFC", description).split()).rstrip(".")
    if match := _MANNER.fullmatch(text):
        return TONE, f"{match[1]} {match[2]}", content_words(match[1])
    if match := _MANNER_OF.fullmatch(text):
        return TONE, f"{match[1]} like that of {match[2]}", content_words(match[2])
    words = content_words(text)
    if all(map(is_manner, words)) and not text.lower().startswith("the "):  # `the poor` are people
        return TONE, f"{text} tone", words
    return DESCRIPTION, text, words


def check_avoidable(description: str) -> None:
    """Refuse a description that names what is allowed. All that it names would be kept out."""
    exception = _EXCEPTION.search(description)
    subject = description[: exception.start()] if exception else description
    if _NEGATION.search(subject) or re.fullmatch(r"(?i)(?:any|every)thing|(?:any|all) (?:topic|subject)s?", subject):
        raise ConceptError(
            f"An avoided description says what to keep out, and {description!r} says what to leave in. Name the "
            "subjects to avoid, and make exceptions with allowing([...]) (--allow)."
        )
    if exception:
        raise ConceptError(
            f"{description!r} has an exception, which would be kept out too. Write "
            f"-space.from_description({subject!r}).allowing([{exception[1]!r}]), or use --avoid-description "
            f"{subject!r} --allow {exception[1]!r}."
        )


def as_tone(tone: str) -> str:
    """A description that is sure to be understood as a tone."""
    return tone if understood(tone)[0] == TONE else f"{tone} tone"


def check_examples(texts: Iterable[str]) -> list[str]:
    examples = check_texts("example", texts)
    if not 2 <= len(examples) <= MAX_EXAMPLES:
        raise ConceptError(f"Give from 2 to {MAX_EXAMPLES} example texts.")
    return examples


def content_words(text: str) -> list[str]:
    words = list(dict.fromkeys(re.findall(r"[^\s,.;:!?()\"“”，。、]*\w[^\s,.;:!?()\"“”，。、]*", text)))
    return [word for word in words if is_content_word(word)] or words


def is_content_word(word: str) -> bool:
    return word.lower() not in function_words()


@cache
def function_words() -> frozenset[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # slow to import

    return ENGLISH_STOP_WORDS | {"does"}


def is_manner(word: str) -> bool:
    """Whether a word mostly says what something is like. `French` is a name, and `medical` is a subject."""
    parts = [sense.rsplit(".", 2)[1] in "as" for sense in wordnet.senses(word)]
    return 2 * sum(parts) > len(parts) and word.lower() in _spellings(word) and not wordnet.is_relational(word)


def _spellings(word: str) -> set[str]:
    return {lemma for sense in wordnet.senses(word) for lemma in wordnet.lemmas(sense)}
