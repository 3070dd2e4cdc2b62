"""The number of clusters, their stability and their nesting, on planted data."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from frh_generate.aspects.clustering import nesting, overlap, stable_clusters
from frh_generate.aspects.embedding import Views

NOISE = torch.tensor([2, 1])[:, None, None]  # of a recall, and of the substitutes


def planted(*sizes):
    """Every use has much of the word itself, beside its noise."""
    generator, truth = torch.Generator().manual_seed(0), torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    noise, centres = (torch.randn(count, 2, 2, 64, generator=generator) for count in (len(truth), len(sizes)))
    return truth, centres[truth], 30 * torch.randn(2, 2, 64, generator=generator) + NOISE * noise


def clustered(states, count=None):
    return stable_clusters(Views(*states.unbind(1)), count, 0)


@pytest.mark.parametrize("sizes", [(30, 20), (40, 8), (24, 20, 20, 16), (15,) * 6])
def test_clusters_are_found_without_their_number(sizes):
    truth, centres, noise = planted(*sizes)
    found = clustered(centres + noise)
    assert adjusted_rand_score(truth, found.labels) > 0.95 and found.stability.min() > 0.6


def test_noise_stays_whole_and_is_unstable_when_it_must_be_split():
    *_, noise = planted(50)
    assert not clustered(noise).labels.any()
    forced = clustered(noise, 3)
    assert set(forced.labels) == {0, 1, 2} and forced.stability.max() < 0.6


def test_a_split_is_a_sense_only_if_it_changes_the_words_substitutes():
    truth, centres, noise = planted(25, 25)
    recalls = torch.tensor([1, 0])[:, None, None]
    assert adjusted_rand_score(truth, clustered(3 * recalls * centres + noise, 2).labels) > 0.9
    assert not clustered(3 * recalls * centres + noise).labels.any()
    assert adjusted_rand_score(truth, clustered((1 - recalls) * centres + noise).labels) == 1


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=20))
def test_overlap_is_the_best_jaccard_index(pairs):
    sides = np.array(pairs).T
    ours, theirs = ([set(np.flatnonzero(side == label)) for label in sorted(set(side))] for side in sides)
    assert overlap(*sides) == pytest.approx([max(len(a & b) / len(a | b) for b in theirs) for a in ours])


def test_the_nearest_clusters_nest_first():
    angles = np.array([0, 2, 0.1, 2.5])
    directions = np.stack([np.cos(angles), np.sin(angles)], 1)
    assert nesting(directions, np.arange(4)) == ((0, 2), (1, 3))
    assert (nesting(directions, np.zeros(4, int)), nesting(directions, np.full(4, -1))) == (0, None)


def test_with_ample_uses_near_senses_within_a_wider_split_are_kept_apart():
    truth, centres, noise = planted(100, 50, 50)
    centres[100:] = centres[100] + 0.7 * centres[100:].roll(1, -1)
    assert adjusted_rand_score(truth, clustered(centres + noise).labels) == 1
