"""What a subject's name and WordNet say of it, before any model is asked."""

from collections import Counter
from functools import cache
from typing import NamedTuple

from ...concepts.hints import SUBJECT, bare_name
from ...concepts.term import Term
from ...lexicon import graph
from ...lexicon.descriptions import QUALIFIER, content_words, exceptions_in, subjects_in
from ...lexicon.families import kinds_of
from ...lexicon.forms import is_word
from ...lexicon.morphology import base_forms
from ...memo import remembered


class Label(NamedTuple):
    name: str  # `cities in Italy`
    singular: str  # `city in Italy`
    noun: str  # `city`
    is_physical: bool
    is_field: bool = False  # if it is plural, then only in form, as `sports` is
    synset: str = ""  # its name, if it has one
    kinds: frozenset[int] = frozenset()  # its rows in WordNet
    is_exception: bool = False

    @classmethod
    def of_synset(cls, synset: str, name: str) -> "Label":
        noun, is_physical = name.split()[-1].lower(), graph.is_physical(graph.row(synset))
        return cls(name, name, noun, is_physical, synset=synset, kinds=kinds_of(synset))

    @classmethod
    def of_name(cls, name: str) -> "Label":
        word = (content_words(QUALIFIER.sub("", name)) or content_words(name))[-1]
        bases = [base for base, parts in base_forms(word.lower()).items() if "n" in parts and is_word(base)]
        noun = word if not bases or word.lower().endswith("ics") else bases[0]
        senses = [row for row in graph.senses(word, ["eng"]) if graph.is_noun(row)]
        is_physical = any(map(graph.is_physical, senses[:1]))
        return cls(name, name.replace(word, noun, 1), noun.lower(), is_physical, word.lower() in _modifiers())

    @property
    def is_plural(self) -> bool:
        return self.name.lower() != self.singular.lower()

    @property
    def is_class(self) -> bool:
        """Whether it stands for its members, as `meat` and `car brands` do, and `politics` and `sports` don't."""
        return self.is_physical or (self.is_plural and not self.is_field)

    def has_noun(self, word: str) -> bool:
        return self.noun in (word.lower(), *base_forms(word.lower()))

    def is_narrower_than(self, words: str) -> bool:
        """Whether they name a wider kind, as `fragrant plants` does for roses, and `cities` for cities in Italy."""
        *others, last = words.lower().split()
        modifiers = {word.lower() for word in content_words(self.name) if not self.has_noun(word)}
        senses = graph.senses(last, ["eng"])
        if not (modifiers.isdisjoint(others) and self.kinds.isdisjoint(senses)):
            return False
        rows = [graph.row(self.synset)] if self.synset else list(graph.senses(self.singular, ["eng"]))[:1]
        for row in rows:
            rows += graph.hypernyms(row)
        return any(row in senses for row in rows[1:]) or (bool(modifiers) and self.has_noun(last))


def labels_of(term: Term) -> list[Label]:
    """One for each subject that it lists. A topic's exceptions follow, since they are read as topics too."""
    return remembered(term, labels_of, lambda: _labels(term))


def topic_labels(term: Term) -> list[Label]:
    """Those of a description, with all its exceptions."""
    exceptions = [Label.of_name(name)._replace(is_exception=True) for name in exceptions_in(term.label)]
    return [*map(Label.of_name, subjects_in(term.label)), *exceptions]


def _labels(term: Term) -> list[Label]:
    if term.kind == SUBJECT:
        return [Label.of_synset(term.name, bare_name(term.kind, term.label))]
    own = [label for label in topic_labels(term) if not label.is_exception]
    return own if all(label.is_class for label in own) else topic_labels(term)


@cache
def _modifiers() -> frozenset[str]:
    """The words that begin several compounds. A true plural doesn't: there is a sports car, and no songs book."""
    counts = Counter(word.partition(" ")[0] for word in graph.index("eng") if " " in word)
    return frozenset(word for word, count in counts.items() if count >= 4)
