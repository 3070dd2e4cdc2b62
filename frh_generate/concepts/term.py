"""A term: one set of words with one meaning."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from torch import Tensor

from ..head.vocabulary import Spelling
from ..io.storage import digest
from ..lexicon.descriptions import DESCRIPTION
from ..lexicon.families import Family, family_of
from .handling import Handling
from .hints import FRAME, REQUIRED, SUBJECT, bare_name, hints, listed


@dataclass(frozen=True, eq=False)
class Term:
    """One set of words with one meaning: a synset, a user's list or patterns, or a description's or tensor's words."""

    name: str
    part_of_speech: str  # WordNet's letter; "n" for a user's words
    words: tuple[str, ...]
    left_out: tuple[str, ...]
    spellings: tuple[Spelling, ...]  # the words' tokens, in each form
    frame: Tensor  # [r, d] on the CPU
    kind: str  # one of those in `hints`
    label: str  # what its hints call it
    family_languages: tuple[str, ...] = ()  # those in which a synset has its family; none, if it has no family
    hint_tokens: tuple[Spelling, ...] = ()  # of each of its `hints`. They aren't stored, since the wording may change.
    patterns: tuple[str, ...] = ()  # regular expressions. Such a term has no words, and its frame is zero.
    handling: Handling = Handling()

    @property
    def rule(self) -> str:
        """What findings and outcomes call it."""
        return self.handling.name or self.name

    @property
    def key(self) -> frozenset[Spelling] | str:
        """Terms with equal keys are the same term. Words decide a frame, unless the user gave it."""
        if self.patterns:
            return repr(sorted(self.patterns))
        if self.kind == REQUIRED:
            return repr((REQUIRED, sorted(self.words)))
        return digest({"frame": self.frame}) if self.kind == FRAME else frozenset(self.spellings)

    @property
    def is_exact(self) -> bool:
        """Whether it is a condition on the text, and has no meaning to steer by."""
        return bool(self.patterns) or self.kind == REQUIRED

    @property
    def family(self) -> Family:
        return family_of(self.name, self.family_languages) if self.family_languages else Family()


def usable_words(languages: Iterable[dict[str, Spelling]], max_tokens: int | None) -> dict[str, list[Spelling]]:
    """A synset's words, each with its spelling if that is short enough or its language's shortest."""
    usable: dict[str, list[Spelling]] = {}
    for spelt in languages:
        shortest = min((word for word in spelt if spelt[word]), key=lambda word: len(spelt[word]), default=None)
        for word, ids in spelt.items():
            short = ids and (max_tokens is None or len(ids) <= max_tokens)
            usable[word] = [ids] if short or word == shortest else usable.get(word, [])
    return usable


def is_subject(term: Term) -> bool:
    """Whether avoiding a term means avoiding what it stands for, and not only its spellings."""
    is_noun = term.kind == SUBJECT and term.part_of_speech == "n"
    return term.kind == DESCRIPTION or (is_noun and bool(term.family_languages))


def against(subjects: Sequence[Term]) -> str:
    """One hint for all of them. Given one for each, a small model recites them."""
    names = [bare_name(term.kind, term.label) for term in subjects]
    return hints(DESCRIPTION, listed(names, len(names))).away


def hinted(terms: Sequence[tuple[float, Term]]) -> list[tuple[float, Term]]:
    """The weighted terms that a hint names: the wanted ones or, if there are none, the avoided ones.

    Given both kinds of instruction, a small model recites them and doesn't answer.
    """
    named = [(weight, term) for weight, term in terms if term.label]
    return [(weight, term) for weight, term in named if weight > 0] or named
