"""The words and phrases that set one aspect's sentences apart."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import regex
from scipy.special import rel_entr
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from ..geometry.frames import unit_rows
from ..head.head import Head
from .corpus import Use, Word

SHOWN = 8
_KEYWORDS, _PHRASES = 20, 3
_IN_CONCEPT = 3  # with more, guidance is content with the most ordinary of them
_SELF = 0.25  # a word's agreement with itself: about that of close relatives, so that rank counts too
_PHRASE_SHARE = 0.04  # of an aspect's sentences, for a phrase to stand for it
_WORD = regex.compile(r"(?<![\w'’])\p{L}[\p{L}\p{M}]{2,39}(?!\w|['’]t)")
_EMPTY = ENGLISH_STOP_WORDS | {"said", "says", "did", "does", "just", "like", "mrs"}


def content_words(text: str, word: Word) -> list[str]:
    own = {part for form in word.forms for part in form.lower().split()}
    return [found for found in _WORD.findall(text) if found.lower() not in _EMPTY and found.lower() not in own]


def keywords(word: Word, uses: Sequence[Use], labels: np.ndarray) -> list[list[str]]:
    return [best[:_KEYWORDS] for best in _distinctive([content_words(use.text, word) for use in uses], labels, 2, 0)]


def phrases(word: Word, uses: Sequence[Use], labels: np.ndarray) -> list[list[str]]:
    """Each runs from the word to a content word at most two away, as `waiting in line` does."""

    def around(use: Use) -> list[str]:
        left = regex.search(r"(?:\p{L}+ ){0,2}$", use.text[: use.start])[0].split()
        right = regex.match(r"(?: \p{L}+){0,2}", use.text[use.end :])[0].split()
        found = [[*left[i:], word.text] for i in range(len(left)) if content_words(left[i], word)]
        own = use.text[use.start : use.end]
        found += [[own, *right[: i + 1]] for i in range(len(right)) if content_words(right[i], word)]
        return [" ".join(parts) for parts in found]

    return [best[:_PHRASES] for best in _distinctive(list(map(around, uses)), labels, 3, _PHRASE_SHARE)]


def coherent(head: Head, ranked: Sequence[str]) -> list[str]:
    """The keywords to build a concept from: those of one token that agree best with the leading ones.

    One longer word would own the frame's later rows, which count as much as the first.
    """
    spelt = {word: ids for word in ranked if len(ids := head.vocabulary.spell(word)) == 1}
    if len(spelt) < 3:
        return list(ranked[:SHOWN])
    vectors = unit_rows(head.token_vectors([ids[0] for ids in spelt.values()]))
    weights = vectors.new_tensor([1 / (3 + rank) for rank in range(len(spelt))])
    agreement = (vectors @ vectors.T).fill_diagonal_(_SELF) @ weights
    return [list(spelt)[index] for index in agreement.argsort(descending=True)[:_IN_CONCEPT]]


def _distinctive(items: list[list[str]], labels: np.ndarray, fewest: int, least_share: float) -> list[list[str]]:
    """For each cluster, the items whose share of its sentences most exceeds their share of the rest, by the G-test."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for own, label in zip(items, labels.tolist(), strict=True):
        counts[label].update({item.lower() for item in own})
        for item in own:
            spellings[item.lower()][item] += 1
    total, result = sum(counts.values(), Counter[str]()), []
    for label in range(labels.max() + 1):
        size = int((labels == label).sum())
        keys = [key for key, count in counts[label].items() if count >= max(fewest, least_share * size)]
        inside, overall = (np.array([table[key] for key in keys], float) for table in (counts[label], total))
        scores = inside if size == len(items) else _surprise(inside, size, overall - inside, len(items) - size)
        best = [key for score, key in sorted(zip(-scores, keys, strict=True)) if score < 0]
        result.append([key if key in spellings[key] else spellings[key].most_common(1)[0][0] for key in best])
    return result


def _surprise(inside: np.ndarray, size: int, outside: np.ndarray, rest: int) -> np.ndarray:
    overall = (inside + outside) / (size + rest)

    def divergence(share: np.ndarray) -> np.ndarray:
        return rel_entr(share, overall) + rel_entr(1 - share, 1 - overall)

    return (size * divergence(inside / size) + rest * divergence(outside / rest)) * np.sign(inside / size - overall)
