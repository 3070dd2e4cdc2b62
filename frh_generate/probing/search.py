"""Every synset's nearness in meaning to a text or a concept.

A word's token holds all its senses, so `waiter` is as near as `host` to a text with `server` in it. One sense of each
word is therefore taken as meant, and the others are scored without that word.
"""

from collections.abc import Collection, Sequence
from itertools import islice

import torch
from torch import Tensor

from ..concepts.concept import Concept
from ..concepts.meanings import Meanings
from ..concepts.synsets import all_meanings
from ..geometry.frames import unit_rows
from ..head.head import Head
from ..lexicon import graph, wordnet
from .topics import phrases_in, words_in

_OTHER_PARTS = 0.8  # of speech, beside nouns, as what a text is about
# In the choice of the sense that is meant, beside 1 for its cosine with the rest of the text:
_LATER_SENSE = -0.05  # for log(1 + its rank among the word's senses)
_COMMON_SENSE = 0.02  # for log(1 + how often WordNet's concordance has it)
_USUAL_SENSE = 0.05  # for its cosine with the word's token
_MOST_WORDS = 200  # of a term, and the most phrases of a text


class BankSearch:
    def __init__(self, head: Head, meanings: Meanings) -> None:
        self._head, self._meanings, self._table = head, meanings, all_meanings(head)
        self._counts = torch.tensor(wordnet.tag_counts())

    def about(self, text: str, topic: Tensor) -> Tensor:
        """[all synsets], for a text and its topic."""
        nouns = (phrase for phrase in phrases_in(text) if any(map(graph.is_noun, self._meanings.senses(phrase))))
        scores = self._scores(topic, [*words_in(text), *islice(nouns, _MOST_WORDS)], ())
        scores[graph.count_nouns() :] *= _OTHER_PARTS
        return scores

    def near(self, concept: Concept, meaning: Tensor) -> Tensor:
        """[all synsets], for a concept and its meaning."""
        wanted = [term for weight, term in concept.terms if weight > 0]
        named = {graph.row(term.name) for term in wanted if wordnet.is_synset(term.name)}
        return self._scores(meaning, [word for term in wanted for word in term.words[:_MOST_WORDS]], named)

    def _scores(self, target: Tensor, words: Sequence[str], named: Collection[int]) -> Tensor:
        """Cosines with the target, lowered for a synset that has no sure word in the vocabulary and is not meant."""
        cosines = torch.from_numpy(self._table.weights @ self._head.cosines(target).numpy()).clamp(-1, 1)
        trust = torch.from_numpy(self._table.trust)
        scores, meant = cosines * trust, {row: cosines[row] for row in named}
        senses = {word: ranks for word in words if (ranks := self._meanings.senses(word))}
        vectors = self._meanings.dense(self._table.weights[[row for ranks in senses.values() for row in ranks]])
        own_vectors = vectors.split(list(map(len, senses.values())))
        for ranks, token, own in zip(senses.values(), self._meanings.of_tokens([*senses]), own_vectors, strict=True):
            rows, rest = list(ranks), target - (target @ token) * token
            scores[rows] = scores[rows].minimum(own @ rest * trust[rows])
            if not any(row in named for row in rows):
                context = unit_rows(own - (own @ token)[:, None] * token) @ rest
                prior = (
                    _LATER_SENSE * torch.tensor([*ranks.values()]).log1p()
                    + _COMMON_SENSE * self._counts[rows].log1p()
                    + _USUAL_SENSE * (own @ token)
                )
                meant[rows[int((context + prior).argmax())]] = cosines[rows].max()
        for row, score in meant.items():
            scores[row] = score
        return scores
