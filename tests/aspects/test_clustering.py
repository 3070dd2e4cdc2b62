"""The number of clusters, their stability and their nesting, on planted data."""

from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from frh_generate.aspects.clustering import nesting, overlap, separations, stable_clusters
from frh_generate.aspects.embedding import SENTENCE


def planted(*sizes):
    generator, truth = torch.Generator().manual_seed(0), torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    noise, centres = (torch.randn(count, 3, 2, 64, generator=generator) for count in (len(truth), len(sizes)))
    word = 30 * torch.randn(2, 64, generator=generator) * (torch.arange(3) != SENTENCE)[:, None, None]
    return truth, centres[truth], word + 2 * noise


def kinds_of(centres, spread=1.0):
    """What a model says of each use: much the same for all, and in part what its sense is."""
    noise = torch.randn(len(centres), 2, 64, generator=torch.Generator().manual_seed(1))
    return 3 + spread * centres[:, 0] + noise


@pytest.mark.parametrize("sizes", [(30, 20), (40, 8), (24, 20, 20, 16), (15,) * 6])
def test_clusters_are_found_without_their_number(sizes):
    truth, centres, noise = planted(*sizes)
    found = stable_clusters(centres + noise, kinds_of(centres), None, 0)
    assert adjusted_rand_score(truth, found.labels) > 0.95 and found.stability.min() > 0.6


def test_noise_stays_whole_and_is_unstable_when_it_must_be_split():
    _, centres, noise = planted(50)
    assert not stable_clusters(noise, kinds_of(centres), None, 0).labels.any()
    forced = stable_clusters(noise, kinds_of(centres), 3, 0)
    assert set(forced.labels) == {0, 1, 2} and forced.stability.max() < 0.6


def test_a_split_is_a_sense_only_if_it_changes_what_the_model_says_of_the_word():
    truth, centres, noise = planted(25, 25)
    centres[:, SENTENCE], alike = 0, kinds_of(centres, 0)
    assert adjusted_rand_score(truth, stable_clusters(centres + noise, alike, 2, 0).labels) > 0.9
    assert not stable_clusters(30 * centres + noise, alike, None, 0).labels.any()
    assert adjusted_rand_score(truth, stable_clusters(centres + noise, kinds_of(centres), None, 0).labels) == 1


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=20))
def test_overlap_is_the_best_jaccard_index(pairs):
    sides = np.array(pairs).T
    ours, theirs = ([set(np.flatnonzero(side == label)) for label in sorted(set(side))] for side in sides)
    assert overlap(*sides) == pytest.approx([max(len(a & b) / len(a | b) for b in theirs) for a in ours])


@given(st.integers(0, 1000), st.lists(st.integers(4, 9), min_size=2, max_size=4))
def test_separations_are_unbiased_distances_over_variances(seed, sizes):
    groups = [np.random.default_rng([seed, n]).normal(n, size=(size, 5)) for n, size in enumerate(sizes)]
    spreads = [(own.mean(0), own.var(0, ddof=1).sum(), len(own)) for own in groups]
    expected = [(((a - b) ** 2).sum() - u / m - v / n) / (u + v) for (a, u, m), (b, v, n) in combinations(spreads, 2)]
    points = np.concatenate(groups)
    pairs, labels = ~np.eye(len(points), dtype=bool), np.repeat(range(len(sizes)), sizes)
    assert separations(points @ points.T, pairs, labels) == pytest.approx(expected, abs=1e-4)


def test_the_nearest_clusters_nest_first():
    angles = np.array([0, 2, 0.1, 2.5])
    directions = np.stack([np.cos(angles), np.sin(angles)], 1)
    assert nesting(directions, np.arange(4)) == ((0, 2), (1, 3))
    assert (nesting(directions, np.zeros(4, int)), nesting(directions, np.full(4, -1))) == (0, None)


def test_near_senses_within_a_wider_split_are_kept_apart():
    truth, centres, noise = planted(40, 20, 20)
    centres[40:] = centres[40] + 0.7 * centres[40:].roll(1, -1)
    assert adjusted_rand_score(truth, stable_clusters(centres + noise, kinds_of(centres), None, 0).labels) == 1
