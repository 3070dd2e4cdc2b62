"""A concept's required words, with the tokens that write them and the room that they take."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..checks.base import Passage
from ..checks.required import Required, missing
from ..concepts.concept import Concept, layers
from ..errors import ConceptError
from ..head.vocabulary import Spelling
from ..lexicon.words import MAX_REQUIRED, is_unspaced
from ..memo import remembered
from .bans import sure_check
from .exceptions import excepting

AROUND, FRAMING = 6, 12  # tokens that prose needs around each word, and for its sentence


class Way(NamedTuple):
    """A token that begins a word, or goes on with one."""

    token: int
    word: Required
    share: float  # of the word's letters that are then written
    left: int  # tokens of the word after it


class RequiredWords:
    def __init__(self, concept: Concept) -> None:
        self._vocabulary = concept.origin.identity.vocabulary
        self.words = list(map(Required.of, concept.required))
        if len(self.words) > MAX_REQUIRED:
            raise ConceptError(f"At most {MAX_REQUIRED} words can be required, got {len(self.words):,}.")
        self._spellings = {word: [self._spelt(word, space) for space in (" ", "")] for word in self.words}

    def length(self, word: Required) -> int:
        """The fewest tokens that write it in the middle of a text."""
        return min(map(len, self._spellings[word][0]))

    def room_for(self, words: Iterable[Required]) -> int:
        """The tokens in which they fit with ease."""
        return sum(self.length(word) + AROUND for word in words) + FRAMING

    def ways(self, words: Iterable[Required], written: Sequence[int], opens: bool) -> Iterator[Way]:
        """After the `written` tokens. Where the text `opens` a line or a quotation, a word needs no space."""
        text = self._vocabulary.tokens.read
        for word in words:
            for is_bare, spellings in enumerate(self._spellings[word]):
                for ids in spellings:
                    begun = [n for n in range(1, len(ids)) if tuple(written[-n:]) == ids[:n]]
                    for count in begun + [0] * (is_bare == opens):
                        done, whole = (len(b"".join(map(text, part)).strip()) for part in (ids[: count + 1], ids))
                        yield Way(ids[count], word, done / whole, len(ids) - count - 1)

    def check_room(self, limit: float) -> None:
        if limit < (least := sum(self.length(word) + 1 for word in self.words) + 1):
            raise ConceptError(
                f"The required words don't fit in {limit} new tokens. The limit on new tokens must be at "
                f"least {least}, and {self.room_for(self.words)} or more leaves room for a natural text."
            )

    def _spelt(self, word: Required, space: str) -> list[Spelling]:
        cased = dict.fromkeys(case for form in word.forms for case in (form, form[:1].upper() + form[1:]))
        return [self._vocabulary.spell_text(form if is_unspaced(form) else space + form) for form in cased]


def required_words(concept: Concept | None) -> RequiredWords | None:
    return remembered(concept, RequiredWords, lambda: RequiredWords(concept)) if concept and concept.required else None


def check_required(concept: Concept, strength: float) -> None:
    """Refuse a concept that bans a word which it requires."""
    banned = ((layer, term) for layer in layers(concept) for weight, term in layer.terms if weight * strength <= -1)
    for layer, term in banned if concept.required else ():
        check = excepting(sure_check(term), term, layer)
        for word in (word for word in concept.required if check.scan(Passage(word), 0).found):
            advice = f"Drop one of the two, or make an exception with allowing([{word!r}]) (--allow)."
            raise ConceptError(f"{word!r} is required, and {term.name} bans it. {advice}")


def check_budget(concept: Concept | None, limit: float, strength: float) -> None:
    """Refuse a token limit in which the required words can't fit."""
    if strength and (required := required_words(concept)):
        required.check_room(limit)


def lacking(concept: Concept | None, text: str) -> list[str]:
    """The required words that a text lacks."""
    return [word.word for word in missing(required.words, text)] if (required := required_words(concept)) else []
