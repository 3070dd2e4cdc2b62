"""The concept that the shared flags ask for, checked before any model is loaded."""

import os
import warnings
from argparse import Namespace
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any

from ..checks.patterns import clean_patterns
from ..errors import ConceptError
from ..io.paths import is_safetensors, is_saved_data_set, looks_like_path, missing
from ..io.tables import read_columns
from ..io.word_lists import read_word_list
from ..io.word_text import split_words
from ..lexicon import wordnet
from ..lexicon.descriptions import DESCRIPTION, MAX_EXAMPLES, as_tone, check_avoidable, check_examples, understood
from ..lexicon.expression import check_avoided, check_weight, parse
from ..lexicon.words import clean_required

if TYPE_CHECKING:
    from ..concepts.concept import Concept
    from ..space import ConceptSpace


FLAGS = (
    "--concept, --avoid, --words, --avoid-words, --avoid-pattern, --description, --avoid-description, --require, "
    "--tone or --examples"
)
_NAMED_KEYS = {(1, False): "concept", (-1, False): "avoid", (1, True): "saved", (-1, True): "avoid_saved"}


def has_concept(args: Namespace) -> bool:
    own = args.words, args.avoid_words, args.avoid_pattern, args.description, args.tone, args.examples
    return any((args.concept, args.avoid, args.avoid_description, args.require, *own))


def languages(args: Namespace) -> tuple[str, ...]:
    return wordnet.check_languages([code for value in args.language for code in split_words(value)] or ["eng"])


class GuidanceArgs:
    def __init__(self, args: Namespace, more: Iterable[str] = (), required: bool = True) -> None:
        self.languages = languages(args)
        self._named = [(1, name) for name in (*more, *args.concept)] + [(-1, name) for name in args.avoid]
        column = args.words_column
        lists = [(1, values) for values in args.words] + [(-1, values) for values in args.avoid_words]
        self._lists = [(sign, [w for value in values for w in listed_words(value, column)]) for sign, values in lists]
        self._patterns = clean_patterns(args.avoid_pattern) if args.avoid_pattern else []
        self._allowed, self._required = (
            [word for values in flags for value in values for word in listed_words(value, column)]
            for flags in (args.allow, args.require)
        )
        flags = *args.words, *args.avoid_words, *args.allow, *args.require
        has_file = any(os.path.exists(value) for values in flags for value in values)
        if column is not None and not (has_file or getattr(args, "fillers", None)):
            raise ConceptError("--words-column needs a table of words, as in --words drinks.csv.")
        self._described = [(1, text) for text in (*args.description, *map(as_tone, args.tone))]
        self._described += [(-1, text) for text in args.avoid_description]
        self._examples, self._family = list(map(_examples, args.examples)), args.family
        if required and not (self._named or has_concept(args)):
            raise ConceptError(f"Name a concept with {FLAGS}, as in --concept music.")
        if args.allow and not has_concept(args):
            raise ConceptError("--allow makes exceptions to what is avoided, so it needs --avoid or the like.")
        for sign, description in self._described:
            if understood(description)[0] == DESCRIPTION and sign < 0:
                check_avoidable(description)
        if args.allow and not self._allowed:
            raise ConceptError("No usable words: --allow is empty.")
        if args.require:
            clean_required(self._required)
        for sign in (sign for sign, words in self._lists if not words):
            raise ConceptError(f"No usable words: {'--words' if sign > 0 else '--avoid-words'} is empty.")
        for sign, name in self._named:
            _check_named(name, sign < 0 or name.lstrip().startswith("-"), self.languages)
            if sign < 0 and not _is_path(name):
                check_avoided(name)

    def parts(self, space: "ConceptSpace") -> list["Concept"]:
        """One concept for each flag."""
        from ..concepts.parts import Part
        from ..space import builder_of

        def built(parts: list[tuple[str, Any]]) -> list["Concept"]:
            return [Part(*part).build(builder_of(space), self._family) for part in parts]

        own: list[tuple[str, Any]] = [("words" if sign > 0 else "avoid_words", words) for sign, words in self._lists]
        own += [("avoid_patterns", self._patterns)] if self._patterns else []
        own += [("description" if sign > 0 else "avoid_description", text) for sign, text in self._described]
        own += [("require", self._required)] if self._required else []
        named = [(_NAMED_KEYS[sign, _is_path(name)], name) for sign, name in self._named]
        return [*built(own), *map(space.from_examples, self._examples), *built(named)]

    def build(self, space: "ConceptSpace") -> "Concept":
        from ..concepts.parts import combined

        return combined(self.parts(space), self._allowed)


def _check_named(name: str, avoids: bool, languages: tuple[str, ...]) -> None:
    words, described = ("--avoid-words", "--avoid-description") if avoids else ("--words", "--description")
    advice = f"For your own words or a file of them, use {words}. For a subject in your own words, use {described}."
    if not _is_path(name):
        try:
            for weight, word in parse(name):
                check_weight(weight)
                wordnet.resolve(word, languages)
        except ConceptError as error:
            cause = str(error).partition(" For a subject")[0]
            raise ConceptError(f"{cause} {advice}" if cause.startswith("WordNet has no word") else cause) from None
    elif not os.path.isfile(name):
        raise ConceptError(f"There is no concept file at {name}. {advice}")
    elif not is_safetensors(name):
        raise ConceptError(f"{name} isn't a saved concept. {advice}")


def _examples(path: str) -> list[str]:
    rows = islice((text for _, (text,) in read_columns(path, ["text"]) if text), MAX_EXAMPLES + 1)
    return check_examples(list(rows))


def _is_path(name: str) -> bool:
    return name.lower().endswith(".safetensors") or os.path.isfile(name) or looks_like_path(name)


def listed_words(value: str, column: str | None) -> list[str]:
    """The words of a file, or else those of the argument itself."""
    if os.path.isdir(value) and value.isalpha() and not is_saved_data_set(value):
        warnings.warn(f"{value!r} is taken as a word, and not as the folder of that name.", stacklevel=1)
    elif os.path.exists(value):
        return read_word_list(value, column)
    elif looks_like_path(value, most_words=len(value)) and len(split_words(value)) == 1:
        raise missing(value, "To use it as a word, put a comma after it.")
    return split_words(value)
