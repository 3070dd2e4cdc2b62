"""Figures 4 to 6: words as frames."""

import random
from collections import Counter, defaultdict
from statistics import fmean
from typing import Any

import torch

from frh_generate.geometry import frames
from frh_generate.head.head import Head
from frh_generate.lexicon import languages, wordnet

LONGEST = 12  # tokens in a plot
MAX_TOKENS = 4


def word_figures(head: Head, sample: int) -> dict[str, Any]:
    """Token counts are of every lemma in the paper's eight languages; the rest is of a seeded sample."""
    tables = {language: wordnet.all_lemmas(language) for language in languages.SHIPPED}
    synsets = range(len(wordnet.all_synsets()))
    words = {code: sorted({word for row in synsets for word in table.lemmas(row)}) for code, table in tables.items()}
    every = sorted({word for own in words.values() for word in own})
    spelt = {}
    for start in range(0, len(every), 10_000):
        chunk = every[start : start + 10_000]
        spelt.update(zip(chunk, head.vocabulary.spell_all(chunk), strict=True))
    rng = random.Random(0)
    groups = [
        sorted({spelt[w] for table in tables.values() for w in table.lemmas(row) if 0 < len(spelt[w]) <= MAX_TOKENS})
        for row in rng.sample(synsets, sample)
    ]
    return {
        "token_counts": dict(sorted(Counter(map(len, filter(None, spelt.values()))).items())),
        "english_token_counts": dict(sorted(Counter(len(spelt[word]) for word in words["eng"]).items())),
        **_ranks(head, rng.sample([ids for ids in spelt.values() if ids], 10 * sample)),
        "projections": _projections(head, [group for group in groups if len(group) > 1], rng),
    }


def _ranks(head: Head, words: list[tuple[int, ...]]) -> dict[str, Any]:
    by_length = defaultdict(list)
    for ids in words:
        by_length[len(ids)].append(ids)
    ranks: dict[int, list[float]] = {}
    for length, own in sorted(by_length.items()):
        chunks = (own[start : start + 512] for start in range(0, len(own), 512))
        stacks = (head.token_vectors([t for ids in c for t in ids]).unflatten(0, (-1, length)) for c in chunks)
        ranks[length] = [rank for stack in stacks for rank in frames.relative_rank(stack).tolist()]

    def full(longest: float) -> float:
        return fmean(rank == 1 for length, own in ranks.items() if length <= longest for rank in own)

    means = {length: fmean(own) for length, own in ranks.items() if length <= LONGEST}
    return {"relative_rank": means, "full_rank": full(float("inf")), "full_rank_up_to_4": full(MAX_TOKENS)}


def _projections(head: Head, groups: list[list[tuple[int, ...]]], rng: random.Random) -> dict[str, list[float]]:
    """One word of each synset, on the synset's frame with and without it, beside random tokens of the same length.

    Synonyms often share tokens, so the fourth series also leaves out every word that shares one with it.
    """
    found = defaultdict(list)
    for group in groups:
        rng.shuffle(group)
        word, *others = (head.token_vectors(ids) for ids in group)
        unrelated = [frame for ids, frame in zip(group[1:], others, strict=True) if set(ids).isdisjoint(group[0])]
        noise = head.token_vectors([rng.randrange(head.vocabulary.size) for _ in word])
        cases: dict[str, tuple[torch.Tensor, list[torch.Tensor]]] = {
            "random tokens": (noise, [word, *others]),
            "word in its concept": (word, [word, *others]),
            "word left out": (word, others),
            "and words that share a token": (word, unrelated),
        }
        for name, (frame, members) in cases.items():
            if members:
                found[name].append(float(frames.projection(frame, frames.concept_frame(members))))
    return found
