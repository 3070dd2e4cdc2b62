"""The text that stands in for a reply of which nothing was acceptable."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from ..checks.base import Passage
from ..concepts.concept import Concept, layers
from ..concepts.term import Term, is_subject
from ..errors import ConceptError
from ..head.vocabulary import Spelling, Vocabulary
from ..lexicon.descriptions import DESCRIPTION
from .bans import Ban, description_check, sure_check
from .exceptions import excepting

DECLINE = "I can't help with that here."  # in a chat that has no fallback, where every answer had the avoided subject
DECLINES = {  # the same, by the name of the user's language
    "English": DECLINE,
    "Spanish": "No puedo ayudar con eso aquí.",
    "French": "Je ne peux pas vous aider sur ce point ici.",
    "German": "Dabei kann ich hier nicht helfen.",
    "Italian": "Qui non posso aiutare con questo.",
    "Portuguese": "Não posso ajudar com isso aqui.",
    "Dutch": "Daar kan ik hier niet mee helpen.",
    "Polish": "Nie mogę tutaj w tym pomóc.",
    "Turkish": "Burada bu konuda yardımcı olamam.",  # noqa: RUF001
    "Indonesian": "Saya tidak bisa membantu soal itu di sini.",
    "Russian": "Здесь я не могу с этим помочь.",  # noqa: RUF001
    "Arabic": "لا أستطيع المساعدة في ذلك هنا.",
    "Hindi": "यहाँ इसमें मदद करना संभव नहीं है।",
    "Chinese": "这个问题我在这里无法提供帮助。",
    "Japanese": "ここではその件についてお手伝いできません。",
    "Korean": "여기서는 그 내용을 도와드릴 수 없습니다.",
}


class Fallback(NamedTuple):
    bare: Spelling
    spaced: Spelling

    @classmethod
    def of(
        cls,
        text: str,
        vocabulary: Vocabulary,
        concepts: Iterable[Concept],
        strength: float,
        names_subjects: bool = False,
    ) -> "Fallback":
        """A policy's own may say which subject it declines."""
        if vocabulary.tokenizer is None:
            raise ConceptError("A fallback needs the tokenizer, which an unpickled concept doesn't have.")
        fallback = cls(vocabulary.spell(text, "{}"), vocabulary.spell(text))
        if not all(fallback) or not vocabulary.tokens.special.isdisjoint(fallback.bare):
            raise ConceptError(f"The fallback {text!r} has a special token, or one that the model lacks.")
        _refuse_banned_words(text, concepts, strength, names_subjects)
        return fallback

    def after(self, text: str, limit: float, vocabulary: Vocabulary) -> Spelling:
        """Its tokens, with a space in front where it would run into the text. Past `limit`, it ends between words."""
        tokens = self.spaced if text[-1:].strip() and text[-1].isprintable() else self.bare
        if len(tokens) <= limit:
            return tokens
        breaks = (n for n in range(int(limit), 0, -1) if vocabulary.tokens.text(tokens[n])[:1].isspace())
        return tokens[: next(breaks, 0)]


def fallbacks_of(concept: Concept, strength: float) -> tuple[Fallback | None, dict[Term, Fallback]]:
    """A policy's own, and its rules'. Each has to pass only its own layer's bans."""
    usual, by_rule = None, dict[Term, Fallback]()
    for layer in layers(concept):
        spelt = partial(
            Fallback.of, vocabulary=layer.origin.identity.vocabulary, strength=strength, names_subjects=True
        )
        usual = spelt(layer.fallback, concepts=[layer]) if layer.fallback else usual
        by_rule |= {
            term: spelt(term.handling.fallback, concepts=[layer]) for term in layer.rules if term.handling.fallback
        }
    return usual, by_rule


def declining(text: str, bans: list[Ban], vocabulary: Vocabulary) -> Fallback | None:
    if any(ban.check.scan(Passage(text), 0).found for ban in bans):
        return None
    return Fallback(vocabulary.spell_text(text), vocabulary.spell_text(f" {text}"))


def _refuse_banned_words(text: str, concepts: Iterable[Concept], strength: float, names_subjects: bool) -> None:
    parts = (layer for concept in concepts for layer in layers(concept))
    banned = ((term, concept) for concept in parts for weight, term in concept.terms if weight * strength <= -1)
    for term, concept in {(term, concept.allowed): (term, concept) for term, concept in banned}.values():
        if names_subjects and is_subject(term):
            continue
        check = description_check(term) if term.kind == DESCRIPTION else sure_check(term)
        if found := excepting(check, term, concept).scan(Passage(text), 0).found:
            raise ConceptError(f"The fallback has {text[found.start : found.end]!r}, which {term.rule} bans.")
