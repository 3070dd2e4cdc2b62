"""What words, synsets and concepts mean, each as one unit vector in whitened space.

A frame spells a word, so `harpsichord` and `hardware` share a row. A meaning is made of tokens that are whole words.
Where the vocabulary has none, WordNet supplies a broader word that it does have.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from ..geometry.frames import unit_rows
from ..head.head import Head
from ..lexicon import graph, wordnet
from ..lexicon.descriptions import TONE, content_words
from .concept import Concept
from .hints import FRAME, SUBJECT
from .senses import Bag, sparse, synset_meanings
from .term import Term

UNKNOWN = 0.3  # the length of a word that only its pieces stand for


class Meanings:
    def __init__(self, head: Head, languages: tuple[str, ...]) -> None:
        self._head, self._languages = head, languages

    def of_concepts(self, concepts: Sequence[Concept]) -> Tensor:
        """[concepts, d]: the weighted sum of each one's terms."""
        if not concepts:
            return torch.zeros(0, len(self._head.whitening.mean))
        terms = {term: None for concept in concepts for _, term in concept.terms}
        vectors: dict[Term, Tensor] = {}
        for family in (False, True):
            named = [term for term in terms if _is_synset(term) and bool(term.family_languages) == family]
            vectors.update(zip(named, self._of_synsets([graph.row(t.name) for t in named], family), strict=True))
        for term in terms:
            if term not in vectors or not vectors[term].any():
                is_direction = term.kind == FRAME and max(map(len, term.spellings), default=1) == 1
                own = term.frame[term.frame.any(-1)][0] if is_direction else self.of_words(term.words).sum(0)
                vectors[term] = unit_rows(own)
        return unit_rows(torch.stack([sum(w * vectors[term] for w, term in c.terms) for c in concepts]))  # type: ignore[misc]

    def of_words(self, words: Sequence[str]) -> Tensor:
        """[words, d]: a word's own token, or else its likeliest sense, or else its parts, which count for less."""
        vectors = self.of_tokens(words)
        senses = {n: [*rows][0] for n, word in enumerate(words) if not vectors[n].any() and (rows := self.senses(word))}
        vectors[list(senses)] = self._of_synsets(list(senses.values()), family=False)
        rest = (~vectors.any(-1)).nonzero().flatten().tolist()
        phrases = {n: parts for n in rest if " " in words[n] and (parts := content_words(words[n]))}
        if parts := list({part: None for own in phrases.values() for part in own}):
            known = dict(zip(parts, self.of_words(parts), strict=True))
            vectors[list(phrases)] = unit_rows(torch.stack([sum(map(known.get, own)) for own in phrases.values()]))  # type: ignore[arg-type, misc]
        unknown = [n for n in rest if n not in phrases]
        spelt = self._head.vocabulary.spell_all([words[n] for n in unknown])
        vectors[unknown] = UNKNOWN * unit_rows(self.dense(self._sparse(dict.fromkeys(ids, 1.0) for ids in spelt)))
        return vectors

    def senses(self, word: str) -> dict[int, int]:
        """Its rows in WordNet, each with its rank."""
        return graph.senses(word, self._languages)

    def of_tokens(self, words: Sequence[str]) -> Tensor:
        """[words, d]: each word's own token, which holds all its senses, or zeros if it has none."""
        return unit_rows(self.dense(self._sparse(dict.fromkeys(self._tokens(word), 1.0) for word in words)))

    def dense(self, weights: csr_array) -> Tensor:
        """[rows, d]: mixes of unit token vectors."""
        used = np.unique(weights.indices)
        return torch.from_numpy(weights[:, used] @ unit_rows(self._head.token_vectors(used.tolist())).numpy())

    def _of_synsets(self, rows: Sequence[int], family: bool) -> Tensor:
        return self.dense(synset_meanings(self._head, rows, family).weights if rows else self._sparse([]))

    def _tokens(self, word: str) -> list[int]:
        """Its tokens as it is written, in lower case and capitalised, of those forms that have one."""
        ids, forms = self._head.vocabulary.tokens.ids, (word, word.lower(), word.capitalize())
        return [ids[key] for key in (f" {form}".encode() for form in forms) if key in ids]

    def _sparse(self, bags: Iterable[Bag]) -> csr_array:
        return sparse(bags, self._head.vocabulary.size)


def _is_synset(term: Term) -> bool:
    return wordnet.is_synset(term.name) and term.kind in (SUBJECT, TONE)
