"""What a subject's name and WordNet say of it, before any model is asked."""

from typing import NamedTuple

import regex

from ...concepts.hints import SUBJECT, bare_name
from ...concepts.term import Term
from ...lexicon import graph
from ...lexicon.descriptions import content_words
from ...lexicon.families import is_physical, kinds_of
from ...lexicon.forms import is_word
from ...lexicon.morphology import base_forms

_QUALIFIER = regex.compile(r" (?:about|at|by|for|from|in|of|on|that|to|which|who|with) .*")


class Label(NamedTuple):
    name: str  # `cities in Italy`
    singular: str  # `city in Italy`
    noun: str  # `city`
    is_physical: bool
    synset: str = ""  # its name, if it has one
    kinds: frozenset[int] = frozenset()  # its rows in WordNet

    @classmethod
    def of(cls, term: Term) -> "Label":
        name = bare_name(term.kind, term.label)
        if term.kind == SUBJECT:
            return cls(
                name, name, name.split()[-1].lower(), is_physical(graph.row(term.name)), term.name, kinds_of(term.name)
            )
        word = (content_words(_QUALIFIER.sub("", name)) or content_words(name))[-1]
        noun = next((base for base, parts in base_forms(word.lower()).items() if "n" in parts and is_word(base)), word)
        senses = [row for row in graph.senses(word, ["eng"]) if graph.is_noun(row)]
        return cls(name, name.replace(word, noun, 1), noun.lower(), any(map(is_physical, senses[:1])))

    @property
    def is_plural(self) -> bool:
        return self.name != self.singular

    def has_noun(self, word: str) -> bool:
        return self.noun in (word.lower(), *base_forms(word.lower()))
