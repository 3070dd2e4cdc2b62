"""Each synset's meaning as a sparse mix of tokens that are whole English words."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array, diags_array
from torch import Tensor

from ..geometry.frames import unit_rows
from ..head.head import Head
from ..lexicon import graph, wordnet
from ..lexicon.descriptions import is_content_word

# The weights of a synset's parts, beside 1 for its own words. Each pair runs from no sure word to a sure one.
_KINDS = 0.75
_BROADER = 0.8, 0.15
_PIECES = 0.4, 0.0
_AGREES = 0.1, 0.3  # cosines with its kin, between which a word's token comes to mean one of the word's later senses
_TRUST = 0.15, 0.5  # in a synset with no sure word: without a broader word, and with a sure one
_SIBLINGS = 8  # tokens that stand in for a hypernym that has none
_FULL_FAMILY = 8  # tokens from which kinds have their whole weight
_SHORTEST_STEM = 4
_CHUNK = 2048  # synsets made dense at a time

Bag = dict[int, float]  # tokens and their weights


class SynsetMeanings(NamedTuple):
    weights: csr_array  # [synsets, V]: each row mixes unit token vectors into a unit vector, or is empty
    trust: np.ndarray  # [synsets] up to 1: how well the vocabulary has words for it


def synset_meanings(head: Head, rows: Sequence[int], family: bool = True) -> SynsetMeanings:
    """Each is the sum of its words, the words for its kinds, a broader synset's words, and its words' pieces."""
    bags, size = _Bags(head.vocabulary.tokens.ids), head.vocabulary.size
    own, broader, pieces = (sparse(map(part, rows), size) for part in (bags.own, bags.broader, bags.pieces))
    kinds = sparse((bags.kinds(row) if family else {} for row in rows), size)
    space = _Units(head, np.concatenate([part.indices for part in (own, kinds, broader, pieces)]))
    above = _strongest(broader) ** 0.5
    below = _strongest(kinds) * np.minimum(1, np.diff(kinds.indptr) / _FULL_FAMILY) ** 0.5
    broader, kinds = space.scaled(broader, above), space.scaled(kinds, below)
    own.data = np.maximum(own.data, np.interp(space.cosines(own, broader + kinds), _AGREES, (0, 1))).astype("f")
    sure = _strongest(own)
    total = (
        space.scaled(own, sure)
        + _KINDS * kinds
        + _times(np.interp(sure, (0, 1), _BROADER), broader)
        + space.scaled(pieces, np.interp(sure, (0, 1), _PIECES) * _strongest(pieces))
    )
    least = np.interp(above, (0, 1), _TRUST)
    return SynsetMeanings(space.scaled(total, 1.0), (least + (1 - least) * sure).astype("f"))


def sparse(bags: Iterable[Bag], size: int) -> csr_array:
    """[bags, size]."""
    tokens: list[int] = []
    weights: list[float] = []
    ends = [0]
    for bag in bags:
        tokens += bag
        weights += bag.values()
        ends.append(len(tokens))
    return csr_array((np.array(weights, "f"), np.array(tokens, "i"), np.array(ends, "i")), shape=(len(ends) - 1, size))


class _Bags:
    """The tokens of each part of a synset, by its row in WordNet."""

    def __init__(self, ids: dict[bytes, int]) -> None:
        self._token = lambda word: ids.get(b" " + word.encode())
        self.own, self.kinds, self._lent = cache(self._own), cache(self._kinds), cache(self._lends)
        self._forms, self._stem = cache(self._forms_of), cache(self._stem_of)

    def broader(self, row: int) -> Bag:
        return _merged((self._lent(above), 1) for above in graph.hypernyms(row))

    def pieces(self, row: int) -> Bag:
        """The stems of its words that have no token, and the parts of its phrases."""
        if 1 in self.own(row).values():
            return {}
        words = (word for word in graph.lemmas(row) if self._token(word) is None)
        return dict(filter(None, map(self._stem, " ".join(words).replace("-", " ").split())))

    def _own(self, row: int) -> Bag:
        """Its words that are tokens. A word's later senses count for less."""
        bag: Bag = {}
        for place, word in enumerate(graph.lemmas(row)):
            for token in self._forms(word, graph.is_noun(row)) if self._token(word) is not None else ():
                bag[token] = max((1 + graph.rank(row, place)) ** -1.5, bag.get(token, 0))
        return bag

    def _kinds(self, row: int) -> Bag:
        return _merged((self.own(kind), 1) for kind in graph.kinds(row))

    def _lends(self, row: int) -> Bag:
        """What a synset gives its kinds: its words and, as far as those are unsure, its kin's."""
        doubt = 1 - max(self.own(row).values(), default=0)
        if not doubt:
            return self.own(row)
        siblings = dict(islice((pair for pair in self.kinds(row).items() if pair[1] == 1), _SIBLINGS))
        parts = (self.own(row), 1), (self.pieces(row), doubt / 2), (siblings, doubt / 2), (self.broader(row), doubt / 2)
        return {token: weight for token, weight in _merged(parts).items() if weight > 0.1}

    def _forms_of(self, word: str, is_noun: bool) -> list[int]:
        forms = word, word[0].upper() + word[1:], *(wordnet.inflections(word) if is_noun else ())
        is_usable = len(word) > 2 and is_content_word(word)
        return [token for token in map(self._token, forms) if token is not None and is_usable]

    def _stem_of(self, word: str) -> tuple[int, float] | None:
        """The longest token that begins a word, weighted by the share that it spells."""
        for end in range(len(word), min(_SHORTEST_STEM, max(len(word), 3)) - 1, -1):
            if (token := self._token(word[:end])) is not None:
                return (token, (end / len(word)) ** 2) if is_content_word(word[:end]) else None
        return None


class _Units:
    """The unit vectors of some tokens, for measuring sparse mixes of them."""

    def __init__(self, head: Head, tokens: np.ndarray) -> None:
        used = np.flatnonzero(np.bincount(tokens, minlength=1))
        self._vectors = unit_rows(head.token_vectors(used.tolist()))
        self._places = np.zeros(head.vocabulary.size, np.int64)
        self._places[used] = np.arange(len(used))

    def scaled(self, mixes: csr_array, lengths: np.ndarray | float) -> csr_array:
        chunks = (mixes[start : start + _CHUNK] for start in range(0, mixes.shape[0], _CHUNK))
        norms = torch.cat([self._dense(chunk).norm(dim=-1) for chunk in chunks])
        return _times(lengths / norms.clamp(min=1e-6).numpy(), mixes)

    def cosines(self, tokens: csr_array, mixes: csr_array) -> np.ndarray:
        """For each stored item of `tokens`, its token's cosine with the same row of `mixes`."""
        found = []
        for start in range(0, tokens.shape[0], _CHUNK):
            chunk = tokens[start : start + _CHUNK]
            mixed = self._dense(mixes[start + np.repeat(np.arange(chunk.shape[0]), np.diff(chunk.indptr))])
            found.append((unit_rows(mixed) * self._vectors[self._places[chunk.indices]]).sum(-1))
        return torch.cat(found).numpy()

    def _dense(self, mixes: csr_array) -> Tensor:
        places, starts = torch.from_numpy(self._places[mixes.indices]), torch.from_numpy(mixes.indptr[:-1]).long()
        return F.embedding_bag(places, self._vectors, starts, mode="sum", per_sample_weights=torch.tensor(mixes.data))


def _merged(parts: Iterable[tuple[Bag, float]]) -> Bag:
    """Each token at its greatest weight in the scaled bags."""
    merged: Bag = {}
    for bag, share in parts:
        for token, weight in bag.items():
            if share * weight > merged.get(token, 0):
                merged[token] = share * weight
    return merged


def _strongest(mixes: csr_array) -> np.ndarray:
    return mixes.copy().max(axis=1).toarray().ravel()


def _times(factors: np.ndarray, mixes: csr_array) -> csr_array:
    return csr_array(diags_array(factors.astype("f")) @ mixes)
