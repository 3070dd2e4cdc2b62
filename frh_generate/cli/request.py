"""The concept that the shared flags ask for, checked before any model is loaded."""

import os
from argparse import Namespace
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from ..errors import ConceptError
from ..io.tables import read_columns
from ..io.word_lists import read_word_list, split_words
from ..lexicon import wordnet
from ..lexicon.descriptions import MAX_EXAMPLES, TONE, check_examples, understood
from ..lexicon.expression import parse

if TYPE_CHECKING:
    from ..concepts.concept import Concept
    from ..space import ConceptSpace


FLAGS = "--concept, --avoid, --words, --description, --tone or --examples"


def has_concept(args: Namespace) -> bool:
    return any((args.concept, args.avoid, args.words, args.description, args.tone, args.examples))


def languages(args: Namespace) -> tuple[str, ...]:
    return wordnet.check_languages([code for value in args.language for code in split_words(value)] or ["eng"])


class Request:
    def __init__(self, args: Namespace, more: Iterable[str] = (), required: bool = True) -> None:
        self.languages = languages(args)
        self._named = [(1, name) for name in (*more, *args.concept)] + [(-1, name) for name in args.avoid]
        self._lists = [[word for value in values for word in listed_words(value)] for values in args.words]
        self._described = [*args.description, *(map(_as_tone, args.tone))]
        self._examples, self._family = list(map(_examples, args.examples)), args.family
        if required and not (self._named or has_concept(args)):
            raise ConceptError(f"Name a concept with {FLAGS}, as in --concept music.")
        for description in self._described:
            understood(description)
        if not all(self._lists):
            raise ConceptError("No usable words: --words is empty.")
        for _, name in self._named:
            if not _is_path(name):
                for _, word in parse(name):
                    wordnet.resolve(word, self.languages)
            elif not os.path.isfile(name):
                raise ConceptError(f"There is no concept file at {name}.")

    def parts(self, space: "ConceptSpace") -> list["Concept"]:
        """One concept for each flag."""
        own = [space.from_words(words) for words in self._lists]
        own += [*map(space.from_description, self._described), *map(space.from_examples, self._examples)]
        return own + [s * (space.load if _is_path(n) else space.concept)(n, self._family) for s, n in self._named]

    def build(self, space: "ConceptSpace") -> "Concept":
        first, *rest = self.parts(space)
        return sum(rest, first)


def _as_tone(tone: str) -> str:
    return tone if understood(tone)[0] == TONE else f"{tone} tone"


def _examples(path: str) -> list[str]:
    rows = islice((text for _, (text,) in read_columns(path, ["text"]) if text), MAX_EXAMPLES + 1)
    return check_examples(list(rows))


def _is_path(name: str) -> bool:
    return name.lower().endswith(".safetensors") or os.path.isfile(name)


def listed_words(value: str) -> list[str]:
    is_file = os.path.isfile(value) or value.lower().endswith((".txt", ".csv", ".tsv"))
    return read_word_list(value) if is_file else split_words(value)
