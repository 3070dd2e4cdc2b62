"""Every synset's nearness in meaning to a text or a concept.

A word's token holds all its senses, so `waiter` is as near as `host` to a text with `server` in it. One sense of each
word is therefore taken as meant, and the others are scored without that word.
"""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from ..concepts.concept import Concept
from ..concepts.meanings import Meanings
from ..concepts.synsets import all_meanings
from ..geometry.frames import unit_rows
from ..head.head import Head
from ..lexicon import graph, wordnet
from .topics import words_in

_OTHER_PARTS = 0.8  # of speech, beside nouns, as what a text is about
_LATER_SENSE = 0.03  # the cosine that a sense gives up for each unit of log(1 + its rank)
_MOST_WORDS = 200  # of a term


class Search:
    def __init__(self, head: Head, meanings: Meanings) -> None:
        self._head, self._meanings, self._table = head, meanings, all_meanings(head)

    def about(self, text: str, topic: Tensor) -> Tensor:
        """[all synsets], for a text and its topic."""
        scores = self._scores(topic, list(words_in(text)), ())
        scores[graph.count_nouns() :] *= _OTHER_PARTS
        return scores

    def near(self, concept: Concept, meaning: Tensor) -> Tensor:
        """[all synsets], for a concept and its meaning."""
        wanted = [term for weight, term in concept.terms if weight > 0]
        named = {graph.row(term.name) for term in wanted if wordnet.is_synset(term.name)}
        return self._scores(meaning, [word for term in wanted for word in term.words[:_MOST_WORDS]], named)

    def _scores(self, target: Tensor, words: Sequence[str], named: Collection[int]) -> Tensor:
        """Cosines with the target, lowered for a synset that the vocabulary has no sure word for, unless it is meant."""
        cosines = torch.from_numpy(self._table.weights @ self._head.cosines(target).numpy()).clamp(-1, 1)
        trust = torch.from_numpy(self._table.trust)
        scores, meant = cosines * trust, {row: cosines[row] for row in named}
        senses = {word: rows for word in words if (rows := self._meanings.senses(word))}
        vectors = self._meanings.dense(self._table.weights[[row for rows in senses.values() for row in rows]])
        own_vectors = vectors.split(list(map(len, senses.values())))
        for ranks, token, own in zip(senses.values(), self._meanings.of_tokens([*senses]), own_vectors, strict=True):
            rows, rest = list(ranks), target - (target @ token) * token
            scores[rows] = scores[rows].minimum(own @ rest * trust[rows])
            if not any(row in named for row in rows):
                context = unit_rows(own - (own @ token)[:, None] * token) @ rest
                best = rows[int((context - _LATER_SENSE * torch.tensor([*ranks.values()]).log1p()).argmax())]
                meant[best] = cosines[rows].max()
        for row, score in meant.items():
            scores[row] = score
        return scores
