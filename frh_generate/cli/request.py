"""The concept that the shared flags ask for, checked before any model is loaded."""

import os
from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..errors import ConceptError
from ..io.word_lists import read_word_list, split_words
from ..lexicon import wordnet
from ..lexicon.expression import parse

if TYPE_CHECKING:
    from ..concepts.concept import Concept
    from ..space import ConceptSpace


def languages(args: Namespace) -> tuple[str, ...]:
    return wordnet.check_languages([code for value in args.language for code in split_words(value)] or ["eng"])


class Request:
    def __init__(self, args: Namespace, more: Iterable[str] = (), required: bool = True) -> None:
        self.languages = languages(args)
        self._named = [(1, name) for name in (*more, *args.concept)] + [(-1, name) for name in args.avoid]
        self._lists = [[word for value in values for word in _words(value)] for values in args.words]
        if required and not self._named and not self._lists:
            raise ConceptError("Name a concept with --concept, --avoid or --words, as in --concept music.")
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
        return own + [sign * (space.load(n) if _is_path(n) else space.concept(n)) for sign, n in self._named]

    def build(self, space: "ConceptSpace") -> "Concept":
        first, *rest = self.parts(space)
        return sum(rest, first)


def _is_path(name: str) -> bool:
    return name.lower().endswith(".safetensors") or os.path.isfile(name)


def _words(value: str) -> list[str]:
    is_file = os.path.isfile(value) or value.lower().endswith((".txt", ".csv", ".tsv"))
    return read_word_list(value) if is_file else split_words(value)
