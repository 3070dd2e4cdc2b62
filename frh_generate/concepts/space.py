"""Turning names and words into one model's concepts."""

import os
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from ..errors import ConceptError, whole_number
from ..geometry.frames import concept_frame
from ..lexicon import wordnet
from ..lexicon.expression import parse
from ..models.head import Model, has_plain_head, language_model, unembedding
from ..models.precision import full_precision
from ..models.vocabulary import Spelling, Vocabulary
from . import storage
from .cache import cached_whitening
from .concept import Concept, Term, usable_words
from .files import read_concept
from .signature import Signature

if TYPE_CHECKING:
    from ..probing.bank import Bank
    from ..probing.probe import Probe

_MAX_WORDS = 2_000
_MAX_WORD_LENGTH = 200


class ConceptSpace:
    """The concepts of one model.

    `languages` are the WordNet languages whose lemmas make up a synset's concept. Lemmas of more than `max_tokens`
    tokens are left out, except for the shortest one in each language.
    """

    def __init__(
        self, model: Any, tokenizer: Any, languages: Sequence[str] = ("eng",), max_tokens: int | None = 4
    ) -> None:
        self._model = language_model(model)
        self._languages = wordnet.check_languages(languages)
        self._max_tokens = None if max_tokens is None else whole_number("max_tokens", max_tokens, 1)
        if not hasattr(tokenizer, "convert_ids_to_tokens"):
            raise ConceptError(f"Expected the model's tokenizer, got {type(tokenizer).__name__}.")
        with unembedding(self._model) as weight, full_precision(weight.device):
            name = self._model.name_or_path or type(self._model).__name__
            if tokenizer.vocab_size > len(weight):
                raise ConceptError(
                    f"The tokenizer has {tokenizer.vocab_size} tokens, but {name} predicts only {len(weight)}. "
                    "Pass the model's own tokenizer."
                )
            self._vocabulary = Vocabulary(tokenizer, len(weight))
            self._head_key = storage.digest({"head": weight[: self._vocabulary.size]})
            self._whitening = cached_whitening(weight[: self._vocabulary.size], self._head_key)
            self._signature = Signature.of(name, self._vocabulary.digest, weight[: self._vocabulary.size])

    def concept(self, expression: str) -> Concept:
        """A synset (`music.n.01`), a word's first sense (`music`), or an expression (`woman - man`, `-dog`)."""
        if not isinstance(expression, str):
            raise ConceptError(f"Expected a name or an expression, got {expression!r}. For a list, use from_words.")
        return Concept(self, [(weight, self._synset_term(name)) for weight, name in parse(expression)])

    def from_words(
        self,
        words: Iterable[str],
        name: str | None = None,
        max_tokens: int | None = None,
        forms: Sequence[str] = (" {}",),
    ) -> Concept:
        """The concept that your own words and phrases share. Each is tokenised once in each of the `forms`."""
        cleaned = _clean(words)
        forms = [forms] if isinstance(forms, str) else list(forms)
        if not forms or not all(isinstance(form, str) and "{}" in form for form in forms):
            raise ConceptError(f"Each form needs a {{}} for the word, as in ' {{}}'. Got {forms!r}.")
        limit = float("inf") if max_tokens is None else whole_number("max_tokens", max_tokens, 1)
        spelt = {word: [self._vocabulary.spell(word, form) for form in forms] for word in cleaned}
        usable = {word: [ids for ids in options if 0 < len(ids) <= limit] for word, options in spelt.items()}
        return Concept(self, [(1.0, self._term(name or ", ".join(cleaned[:3]), "n", usable))])

    def load(self, path: str | os.PathLike[str]) -> Concept:
        """Read a file that `Concept.save` wrote for this model, in any dtype."""
        terms, signature = read_concept(Path(path))
        self._check_signature(str(path), signature, terms)
        return Concept(self, terms)

    def probe(
        self, texts: str | Iterable[str], concepts: Concept | str | Iterable[Concept | str], calibrate: bool = False
    ) -> "Probe":
        """Each text's correlation with each concept. `calibrate` takes from each score its value on neutral text."""
        from ..probing.probe import probe

        return probe(self, texts, concepts, calibrate)

    def bank(self) -> "Bank":
        """A new bank of all of WordNet. Its frames are built once for a model, and then read from the disk cache."""
        from ..probing.bank import Bank

        return Bank(self)

    def _as_concept(self, concept: Concept | str) -> Concept:
        if isinstance(concept, str):
            return self.concept(concept)
        self._check_concept(concept)
        return concept

    def _synset_term(self, name: str) -> Term:
        synset = wordnet.resolve(name, self._languages)
        lemmas = [wordnet.lemmas(synset, language) for language in self._languages]
        spelt = [{word: self._vocabulary.spell(word) for word in words} for words in lemmas]
        usable = usable_words(spelt, self._max_tokens)
        if not usable:
            raise ConceptError(f"{synset} has no words in {', '.join(self._languages)}. Add 'eng' to the languages.")
        return self._term(synset, synset.split(".")[-2], usable)

    def _term(self, name: str, part_of_speech: str, usable: dict[str, list[Spelling]]) -> Term:
        spellings = tuple(dict.fromkeys(ids for options in usable.values() for ids in options))
        if not spellings:
            raise ConceptError(f"No usable words in {name!r}: each is over max_tokens, or unknown to the tokenizer.")
        tokens = sorted({token for ids in spellings for token in ids})
        vectors = dict(zip(tokens, self._token_vectors(tokens), strict=True))
        frame = concept_frame([torch.stack([vectors[token] for token in ids]) for ids in spellings])
        kept = tuple(word for word in usable if usable[word])
        return Term(name, part_of_speech, kept, tuple(word for word in usable if not usable[word]), spellings, frame)

    def _token_vectors(self, tokens: Sequence[int]) -> Tensor:
        """[n, d] on the CPU."""
        with unembedding(self._model) as weight, full_precision(weight.device):
            return self._whitening.token_vectors(weight[list(tokens)]).cpu()

    def _cosines(self, direction: Tensor) -> Tensor:
        """[vocabulary size] on the CPU: each token vector's cosine with a unit direction."""
        with unembedding(self._model) as weight, full_precision(weight.device):
            return self._whitening.cosines(weight[: self._vocabulary.size], direction).cpu()

    def _dots(self, vectors: Tensor) -> Tensor:
        """[vocabulary size, m] on the CPU: each token vector's dot products with `vectors` [m, d]."""
        with unembedding(self._model) as weight, full_precision(weight.device):
            return self._whitening.dots(weight[: self._vocabulary.size], vectors).cpu()

    def _check_concept(self, concept: Concept) -> None:
        if not isinstance(concept, Concept):
            raise ConceptError(f"Expected a concept, such as space.concept('music'), got {concept!r}.")
        if concept._space is not self:
            self._check_signature(f"The concept {concept.name!r}", concept._space._signature, concept._terms)

    def _check_signature(self, subject: str, signature: Signature, terms: Sequence[tuple[float, Term]]) -> None:
        with unembedding(self._model) as weight:
            if signature.vocabulary != self._signature.vocabulary or not signature.fits(weight):
                raise _foreign(subject, signature, terms)


def check_model(concept: Concept, model: Model) -> None:
    """Refuse a concept that wasn't made from this model's head."""
    space = concept._space
    if space._model is model and not has_plain_head(model):
        return  # reading such a head costs as much as a prefill
    with unembedding(model) as weight:
        if not space._signature.fits(weight):
            raise _foreign(f"The concept {concept.name!r}", space._signature, concept._terms)


def _foreign(subject: str, signature: Signature, terms: Sequence[tuple[float, Term]]) -> ConceptError:
    parts = [
        ("" if weight == 1 else f"{weight:g} * ") + f"space.from_words({list(term.words)!r}, name={term.name!r})"
        for weight, term in terms
    ]
    return ConceptError(
        f"{subject} belongs to another model ({signature.model}), or to other weights of it. "
        f"Rebuild it from its words in a ConceptSpace of this model: {' + '.join(parts)}"
    )


def _clean(words: Iterable[str]) -> list[str]:
    """The distinct words, without blank ones or stray spaces."""
    if isinstance(words, str) or not isinstance(words, Iterable):
        raise ConceptError(f"Expected a list of words, such as [{words!r}].")
    cleaned: dict[str, None] = {}
    for word in words:
        if not isinstance(word, str):
            raise ConceptError(f"Each word must be a string, got {word!r}.")
        if len(word) > _MAX_WORD_LENGTH:
            raise ConceptError(f"A word or phrase has at most {_MAX_WORD_LENGTH} characters: {word[:40]!r}...")
        if word.strip():
            cleaned[" ".join(unicodedata.normalize("NFC", word).split())] = None
        if len(cleaned) > _MAX_WORDS:
            raise ConceptError(f"A concept has at most {_MAX_WORDS:,} words.")
    if not cleaned:
        raise ConceptError("No usable words: the list is empty or blank.")
    return list(cleaned)
