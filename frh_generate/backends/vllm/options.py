"""A request's options, checked without the model.

vLLM refuses requests in its API process, and tells a processor nothing of the model there. The engine can't refuse one.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from ...errors import ConceptError, check_texts
from ...lexicon import wordnet
from ...lexicon.expression import parse
from ...lexicon.families import count_kinds
from ...lexicon.words import clean_words
from ...steering.options import MAX_STRENGTH
from .saved import saved_files

PREFIX = "frh_"
# The whole batch waits while a new concept is compiled, so these are far under the library's own limits.
MAX_EXPRESSION = 500  # characters
MAX_TERMS = 8
MAX_KINDS = 4000  # synsets in the families of the avoided terms: the largest family, and some small ones
MAX_WORDS = 1000
MAX_WORD = 60  # characters
MAX_LIST = 10_000  # characters in all the words of a list
MIN_WEIGHT, MAX_WEIGHT = 1e-6, 100  # a far heavier term would overflow the logits


class Options(NamedTuple):
    """Each field is an option's name without its prefix."""

    concept: str = ""
    words: tuple[str, ...] = ()
    avoid_words: tuple[str, ...] = ()
    saved: str = ""
    strength: float = 1.0


def read_options(extra_args: Mapping[Any, Any] | None) -> Options | None:
    """None if the request is to be left alone. Other plugins' arguments are ignored."""
    given = {key: value for key, value in (extra_args or {}).items() if str(key).startswith(PREFIX)}
    if not given:
        return None
    options = Options(**{key.removeprefix(PREFIX): _read(key, value) for key, value in given.items()})
    is_spelt_out = options.concept or options.words or options.avoid_words
    if options.saved and is_spelt_out:
        raise ConceptError("frh_saved goes only with frh_strength. Combine concepts before you save them.")
    if not options.saved and not is_spelt_out:
        raise ConceptError("frh_strength needs one of frh_concept, frh_words, frh_avoid_words or frh_saved.")
    if is_spelt_out and _cancels_out(options):
        raise ConceptError("The request's concept cancels out, and leaves no direction to steer in.")
    return options if options.strength else None


def check_weights(weights: Iterable[float]) -> None:
    for weight in weights:
        if abs(weight) > MAX_WEIGHT:
            raise ConceptError(f"A term's weight is at most {MAX_WEIGHT}, got {weight:g}.")


def _read(key: str, value: object) -> Any:
    if key not in _READERS:
        raise ConceptError(f"Unknown option {key!r:.60}. The options are {', '.join(_READERS)}.")
    try:
        return _READERS[key](value)
    except ConceptError as error:
        raise ConceptError(f"{key}: {error}") from None


def check_expression(value: object) -> str:
    if not isinstance(value, str):
        raise ConceptError(f"Expected an expression, such as 'music - dog', got {value!r:.60}.")
    if len(value) > MAX_EXPRESSION:
        raise ConceptError(f"An expression has at most {MAX_EXPRESSION} characters, got {len(value):,}.")
    terms = parse(check_texts("expression", value)[0])
    if len(terms) > MAX_TERMS:
        raise ConceptError(f"An expression has at most {MAX_TERMS} terms, got {len(terms)}.")
    check_weights(weight for weight, _ in terms)
    synsets = [(weight, wordnet.resolve(name)) for weight, name in terms]
    if (kinds := sum(count_kinds(synset) for weight, synset in synsets if weight < 0)) > MAX_KINDS:
        raise ConceptError(
            f"The avoided terms may have at most {MAX_KINDS:,} kinds in all, and these have {kinds:,}. "
            "Avoid narrower terms, or use a saved concept."
        )
    return value


def check_words(value: object) -> tuple[str, ...]:
    if not isinstance(value, list | tuple):
        raise ConceptError(f"Expected a list of words, such as ['tea', 'flat white'], got {value!r:.60}.")
    if len(value) > MAX_WORDS:
        raise ConceptError(f"A list has at most {MAX_WORDS:,} words, got {len(value):,}.")
    for word in value:
        if not isinstance(word, str):
            raise ConceptError(f"Each word must be a string, got {word!r:.60}.")
        if len(word) > MAX_WORD:
            raise ConceptError(f"A word or phrase has at most {MAX_WORD} characters: {word[:40]!r}...")
    if (length := sum(map(len, value))) > MAX_LIST:
        raise ConceptError(f"A list has at most {MAX_LIST:,} characters in all, got {length:,}.")
    return tuple(clean_words(value))


def check_saved(value: object) -> str:
    if not saved_files():
        raise ConceptError("This server has no saved concepts.")
    if not isinstance(value, str) or value not in saved_files():
        raise ConceptError(
            f"This server has no saved concept named {value!r:.60}. "
            "Give the name, with no folder or ending, of a file that it had when it started."
        )
    return value


def _strength(value: object) -> float:
    if not isinstance(value, int | float) or isinstance(value, bool) or not 0 <= value <= MAX_STRENGTH:
        raise ConceptError(f"Expected a number from 0 to {MAX_STRENGTH}, got {value!r:.60}.")
    return float(value)


def _cancels_out(options: Options) -> bool:
    """Terms with the same words are one term, as they are in a `Concept`."""
    weights: dict[frozenset[str], float] = defaultdict(float)
    for weight, name in parse(options.concept) if options.concept else ():
        weights[frozenset(wordnet.lemmas(wordnet.resolve(name)))] += weight
    weights[frozenset(options.words)] += 1
    weights[frozenset(options.avoid_words)] -= 1
    return all(abs(weight) < MIN_WEIGHT for words, weight in weights.items() if words)


_READERS: dict[str, Callable[[object], Any]] = {
    "frh_concept": check_expression,
    "frh_words": check_words,
    "frh_avoid_words": check_words,
    "frh_saved": check_saved,
    "frh_strength": _strength,
}
