"""What a free description means: a subject or a tone, and the words that carry it."""

import re
import unicodedata
from collections.abc import Iterable

from ..errors import ConceptError, check_texts
from . import wordnet
from .grammar import is_grammar_word

DESCRIPTION, TONE = "description", "tone"
MAX_DESCRIPTION = 300  # characters
MAX_EXAMPLES = 200

_WORD = re.compile(r"[^\s,.;:!?()\"“”，。、]*\w[^\s,.;:!?()\"“”，。、]*")
_MANNER = re.compile(r"(?:in )?(?:an? |the )?(.+) (tone|style|voice|manner)", re.IGNORECASE)
_MANNER_OF = re.compile(r"(?:in )?(?:an? |the )?(tone|style|voice|manner) of (.+)", re.IGNORECASE)
_EXCEPTION = re.compile(
    r"(?i)[ ,(]+(?:except(?:ing| for)?|excluding|other than|apart from|aside from|besides|but not|with the exception of"
    r"|excepto|salvo|außer|sauf) ([^);]+)\)?"
)
QUALIFIER = re.compile(r"( (?:about|at|by|for|from|in|of|on|that|to|which|who|with) .*)")
_CLAUSES = re.compile(r"(?i)(?:[,;:](?!\d) ?| \(|(?:^| )(?:such as|including|e\.g\.,?) |(?<=s) like )+(?:(?:and|or) )?")
_AND = re.compile(r"(?i) (?:and/or|and|or) |(?<=\w{3})/(?=\w{3})")
_NEGATION = re.compile(
    r"(?i)\b(?:not|but|unless)\b|n['’]t\b|\bunrelated to\b|\boff[- ]topic\b"
    r"|^(?:any|every)(?:thing|one) (?:else|outside|beyond)\b"
    r"|\b(?:topic|subject|question|request|matter)s? (?:outside|beyond)\b"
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
        return TONE, f"{match[1]} {match[2]}", _frame_words(match[1])
    if match := _MANNER_OF.fullmatch(text):
        return TONE, f"{match[1]} like that of {match[2]}", _frame_words(match[2])
    words = _frame_words(text)
    if all(map(is_manner, words)) and not text.lower().startswith("the "):  # `the poor` are people
        return TONE, f"{text} tone", words
    return DESCRIPTION, text, words


def check_avoidable(description: str) -> None:
    """Refuse a description that names only what is allowed."""
    subject, _ = _without_exception(description)
    if _NEGATION.search(subject) or re.fullmatch(r"(?i)(?:any|every)thing|(?:any|all) (?:topic|subject)s?", subject):
        raise ConceptError(
            f"An avoided description says what to keep out, and {description!r} says what to leave in. Name the "
            "subjects to avoid, and any exceptions after them, as in 'car brands except Toyota'."
        )


def subjects_in(description: str) -> list[str]:
    """Each subject that it lists: `medical or legal advice, and gambling` has three."""
    clauses, found = [""], list[str]()
    for clause in _CLAUSES.split(_without_exception(description)[0]):
        if QUALIFIER.search(clauses[-1]) and clause[:1].isupper():  # `cities in France, Spain and Italy` is one subject
            clauses[-1] += f", {clause}"
        else:
            clauses.append(re.sub(r"^(?:such as|including|e\.g\.) ", "", clause))
    for clause in clauses:
        own, *qualifier = QUALIFIER.split(clause, maxsplit=1)
        *others, last = [own] if wordnet.senses(own) else _AND.split(own)
        found += [*others, last + "".join(qualifier)]
    found = [subject for own in found if _WORD.search(subject := own.strip(" ()")) and subject.lower() != "etc"]
    for number in reversed(range(len(found) - 1)):
        if len(words := found[number + 1].split()) == 2 and _is_adjective(found[number]):
            found[number] += f" {words[1]}"
    return list(dict.fromkeys(found)) or [description]


def exceptions_in(description: str) -> list[str]:
    listed = (
        own.strip() for clause in _CLAUSES.split(_without_exception(description)[1]) for own in _AND.split(clause)
    )
    return [re.sub(r"^(?:the|an?) ", "", own) for own in listed if _WORD.search(own)]


def _without_exception(description: str) -> tuple[str, str]:
    return _EXCEPTION.sub("", description), ", ".join(_EXCEPTION.findall(description))


def _is_adjective(word: str) -> bool:
    parts = [sense.rsplit(".", 2)[1] in "as" for sense in wordnet.senses(word)]
    return bool(parts) and 2 * sum(parts) >= len(parts)


def as_tone(tone: str) -> str:
    """A description that is sure to be understood as a tone."""
    return tone if understood(tone)[0] == TONE else f"{tone} tone"


def check_examples(texts: Iterable[str]) -> list[str]:
    examples = check_texts("example", texts)
    if not 2 <= len(examples) <= MAX_EXAMPLES:
        raise ConceptError(f"Give from 2 to {MAX_EXAMPLES} example texts.")
    return examples


def content_words(text: str) -> list[str]:
    words = list(dict.fromkeys(_WORD.findall(text)))
    return [word for word in words if is_content_word(word)] or words


def is_content_word(word: str) -> bool:
    return not is_grammar_word(word)


def _frame_words(text: str) -> list[str]:
    """Those that make a description's frame. The paper's rules promise the same tokens, so this stop list is fixed."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # slow to import

    words, stops = list(dict.fromkeys(_WORD.findall(text))), ENGLISH_STOP_WORDS | {"does"}
    return [word for word in words if word.lower() not in stops] or words


def is_manner(word: str) -> bool:
    """Whether a word mostly says what something is like. `French` is a name, and `medical` is a subject."""
    parts = [sense.rsplit(".", 2)[1] in "as" for sense in wordnet.senses(word)]
    return 2 * sum(parts) > len(parts) and word.lower() in _spellings(word) and not wordnet.is_relational(word)


def _spellings(word: str) -> set[str]:
    return {lemma for sense in wordnet.senses(word) for lemma in wordnet.lemmas(sense)}
