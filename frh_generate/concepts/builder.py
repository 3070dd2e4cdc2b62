"""Turning names, words and files into one head's concepts."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..checks.patterns import clean_patterns
from ..errors import ConceptError, check_texts, whole_number
from ..geometry.frames import polar
from ..head.head import Head
from ..head.vocabulary import Spelling
from ..lexicon import wordnet
from ..lexicon.descriptions import TONE, understood
from ..lexicon.expression import parse
from ..lexicon.words import MAX_WORD_LENGTH, clean_required, clean_words
from .concept import Concept, Origin, check_concept, foreign, refusal
from .files import read_concept
from .hints import FRAME, PATTERNS, REQUIRED, WORDS, hints, kind_of_synset, listed
from .tensors import as_frames, one_frame, words_near
from .term import Term, usable_words

_SUMMED = 2048  # token vectors held at a time


class Builder:
    def __init__(self, head: Head, languages: Sequence[str] = ("eng",), max_tokens: int | None = 4) -> None:
        self.head = head
        self.origin = Origin(head.identity, *check_settings(languages, max_tokens))

    def concept(self, expression: str, family: bool = True) -> Concept:
        if not isinstance(expression, str):
            raise ConceptError(f"Expected a name or an expression, got {expression!r}. For a list, use from_words.")
        return Concept(self.origin, [(weight, self.synset_term(name, family)) for weight, name in parse(expression)])

    def from_words(
        self,
        words: Iterable[str],
        name: str | None = None,
        max_tokens: int | None = None,
        forms: Sequence[str] = (" {}",),
    ) -> Concept:
        cleaned = clean_words(words)
        forms = [forms] if isinstance(forms, str) else list(forms)
        if not forms or not all(isinstance(form, str) and "{}" in form for form in forms):
            raise ConceptError(f"Each form needs a {{}} for the word, as in ' {{}}'. Got {forms!r}.")
        limit = float("inf") if max_tokens is None else whole_number("max_tokens", max_tokens, 1)
        spelt = zip(cleaned, *(self.head.vocabulary.spell_all(cleaned, form) for form in forms), strict=True)
        usable = {word: [ids for ids in options if 0 < len(ids) <= limit] for word, *options in spelt}
        label = listed([word for word in cleaned if usable[word]] or cleaned)
        return Concept(self.origin, [(1.0, self._term(name or ", ".join(cleaned[:3]), "n", usable, WORDS, label))])

    def from_description(self, description: str, name: str | None = None) -> Concept:
        kind, label, words = understood(description)
        if not self._is_plain(self.head.vocabulary.spell(label)):
            raise ConceptError(f"The description {description!r} has one of the model's special tokens.")
        usable = {
            word: [ids] if ids else [] for word, ids in zip(words, self.head.vocabulary.spell_all(words), strict=True)
        }
        return Concept(
            self.origin, [(1.0, self._term(name or label, "a" if kind == TONE else "n", usable, kind, label))]
        )

    def from_patterns(self, patterns: Iterable[str], name: str | None = None) -> Concept:
        cleaned, frame = tuple(clean_patterns(patterns)), torch.zeros(1, len(self.head.whitening.mean))
        name = name or ", ".join(f"/{pattern}/" for pattern in cleaned[:3])
        return Concept(
            self.origin, [(1.0, self._hinted(Term(name, "n", (), (), (), frame, PATTERNS, "", patterns=cleaned)))]
        )

    def require(self, words: Iterable[str]) -> Concept:
        cleaned, vocabulary = clean_required(words), self.head.vocabulary
        spelt = dict(zip(cleaned, vocabulary.spell_all(cleaned), strict=True))
        for word in (word for word, ids in spelt.items() if not (ids and vocabulary.tokens.added.isdisjoint(ids))):
            raise ConceptError(f"{word!r} can't be required: it has a special token, or one that the model lacks.")
        quoted = listed([f'"{word}"' for word in cleaned], len(cleaned), "and")
        label = f"the word{'s' * (len(cleaned) > 1)} {quoted}"
        name, usable = (
            f"require({', '.join(cleaned[:5])}{', ...' * (len(cleaned) > 5)})",
            {w: [spelt[w]] for w in spelt},
        )
        return Concept(self.origin, [(1.0, self._term(name, "n", usable, REQUIRED, label))])

    def from_frame(self, tensor: Any, name: str) -> Concept:
        if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_WORD_LENGTH:
            raise ConceptError(f"A concept's name is a text of 1 to {MAX_WORD_LENGTH} characters, got {name!r:.60}.")
        if wordnet.is_synset(check_texts("name", name)[0]):
            raise ConceptError(f"{name} is the name of a synset. Give your concept another.")
        given = one_frame(tensor, len(self.head.whitening.mean))
        frame, near = polar(given.double()).float(), words_near(self.head, given)
        term = Term(name, "n", tuple(near), (), tuple(near.values()), frame, FRAME, listed([*near]) if near else "")
        return Concept(self.origin, [(1.0, self._hinted(term))])

    def word_frame(self, word: str) -> Tensor:
        """Eq. 10."""
        return self.head.token_vectors(self.from_words([word]).terms[0][1].spellings[0])

    def frames(self, given: Any) -> Tensor:
        """The frame of a concept or of its name, or a user's own frames [..., r, d]."""
        if isinstance(given, Concept | str):
            return self.own(given).frame
        return as_frames(given, len(self.head.whitening.mean))

    def load(self, path: str | os.PathLike[str], family: bool = True) -> Concept:
        stored, signature = read_concept(Path(path), self.origin.languages)
        concept = Concept(self.origin, *stored)
        if not self.head.fits(signature):
            raise foreign(str(path), signature, concept)
        terms = [(weight, term if family else replace(term, family_languages=())) for weight, term in concept.terms]
        return concept.with_terms([(weight, self._hinted(term)) for weight, term in terms])

    def own(self, concept: Concept | str) -> Concept:
        """The concept of a name, or a given concept if it is this head's."""
        return self.concept(concept) if isinstance(concept, str) else self.checked(concept)

    def checked(self, concept: Concept) -> Concept:
        identity = check_concept(concept).origin.identity
        if identity is not self.head.identity and not self.head.fits(identity.signature):
            raise refusal(concept)
        return concept

    def synset_term(self, name: str, family: bool = False) -> Term:
        languages = self.origin.languages
        synset = wordnet.resolve(name, languages)
        lemmas = [wordnet.lemmas(synset, language) for language in languages]
        spelt = [dict(zip(words, self.head.vocabulary.spell_all(words), strict=True)) for words in lemmas]
        usable = usable_words(spelt, self.origin.max_tokens)
        if not usable:
            raise ConceptError(f"{synset} has no words in {', '.join(languages)}. Add 'eng' to the languages.")
        term = self._term(synset, synset.split(".")[-2], usable, *kind_of_synset(synset, name))
        return replace(term, family_languages=languages) if family else term

    def _term(self, name: str, part_of_speech: str, usable: dict[str, list[Spelling]], kind: str, label: str) -> Term:
        spellings = tuple(dict.fromkeys(ids for options in usable.values() for ids in options))
        if not spellings:
            raise ConceptError(f"No usable words in {name!r}: each is over max_tokens, or unknown to the tokenizer.")
        kept = tuple(word for word in usable if usable[word])
        left_out = tuple(word for word in usable if not usable[word])
        frame = self._frame(spellings)
        return self._hinted(Term(name, part_of_speech, kept, left_out, spellings, frame, kind, label))

    def _hinted(self, term: Term) -> Term:
        """A concept can outlive its tokenizer, so its hints are spelt at once."""
        if not term.label:
            return replace(term, hint_tokens=((), (), ()))
        toward, away, plain = map(self.head.vocabulary.spell_hint, hints(term.kind, term.label))
        spelt = toward[0], away[0], plain[1]
        return replace(term, hint_tokens=tuple(ids if self._is_plain(ids) else () for ids in spelt))

    def _is_plain(self, ids: Spelling) -> bool:
        return self.head.vocabulary.tokens.special.isdisjoint(ids)

    def _frame(self, spellings: Sequence[Spelling]) -> Tensor:
        """Eq. 19, from the sum of the word frames, which is built a part of the tokens at a time."""
        places: dict[int, list[int]] = {}
        for ids in spellings:
            for place, token in enumerate(ids):
                places.setdefault(token, []).append(place)
        tokens, rows = sorted(places), max(map(len, spellings))
        total = torch.zeros(rows, len(self.head.whitening.mean), dtype=torch.float64)
        with self.head.vectors() as vectors:
            for start in range(0, len(tokens), _SUMMED):
                part = tokens[start : start + _SUMMED]
                counts = torch.stack([torch.tensor(places[token]).bincount(minlength=rows) for token in part], 1)
                total += counts.double() @ vectors(part).double()
        return polar(total).float()


def check_settings(languages: Sequence[str], max_tokens: int | None) -> tuple[tuple[str, ...], int | None]:
    return wordnet.check_languages(languages), None if max_tokens is None else whole_number("max_tokens", max_tokens, 1)
