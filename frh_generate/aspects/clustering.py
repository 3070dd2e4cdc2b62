"""From vectors to one label for each use, without being told how many aspects there are."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from scipy.cluster.hierarchy import linkage
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from .embedding import Views

PAPER_CLUSTER_SIZE, PAPER_SAMPLES = 30, 8

_DIMENSIONS, _CLUSTERED_DIMENSIONS = 48, 12
_MOST, _USES_FOR_EACH = 8, 10  # aspects that are tried, and the uses that each needs on average
_SPLITS = 12  # times that the uses are cut into two halves
_FEWEST = 4  # uses of a cluster
# These were chosen on the tuning half of `benchmarks.reading.aspects`.
_RECALL = 0.15  # the weight of the word's own state, beside its substitutes
_NEARLY, _AMPLE = 0.05, 200  # the share of compactness that a finer split may lose, given so many uses
_SEVERAL = 0.265  # the compactness from which a word has more than one aspect

Nesting = int | tuple["Nesting", "Nesting"]


class Clusters(NamedTuple):
    labels: np.ndarray
    points: np.ndarray
    stability: np.ndarray | None  # for each use, that of its cluster


def paper_clusters(states: Tensor) -> Clusters:
    clusterer = HDBSCAN(min_cluster_size=PAPER_CLUSTER_SIZE, min_samples=PAPER_SAMPLES, copy=True)
    return Clusters(clusterer.fit_predict(states.numpy()), states.numpy(), None)


def stable_clusters(views: Views, count: int | None, seed: int) -> Clusters:
    """`count` clusters or, without it, the most that are about the most compact. Loose ones leave the word whole."""
    similarities = _RECALL * _similarities(views.recalls) + (1 - _RECALL) * _similarities(views.substitutes)
    points = _components(similarities, seed)
    whole, leading = Clusters(np.zeros(len(points), int), points, None), points[:, :_CLUSTERED_DIMENSIONS]
    if count == 1:
        return whole
    counts = [count] if count else range(2, min(_MOST, len(points) // _USES_FOR_EACH) + 1)
    found = {n: KMeans(n, n_init=20, random_state=seed).fit_predict(leading) for n in counts}
    scores = {
        n: _compactness(leading, own) for n, own in found.items() if np.bincount(own, minlength=n).min() >= _FEWEST
    }
    needed = (1 - _NEARLY * min(len(points) / _AMPLE, 1)) * max(scores.values(), default=0)
    chosen = count or max((n for n in scores if scores[n] >= needed), default=1)
    if not count and scores.get(chosen, 0) < _SEVERAL:
        return whole
    labels = found[chosen]
    stability = np.mean([overlap(labels, half) for half in _by_halves(points, chosen, seed)], 0)
    return Clusters(labels, points, stability[np.unique(labels, return_inverse=True)[1]])


def _compactness(points: np.ndarray, labels: np.ndarray) -> float:
    """The mean of two silhouettes. That of angles misses a rare sense, and that of distances is swayed by odd uses."""
    return fmean(silhouette_score(points, labels, metric=metric) for metric in ("cosine", "euclidean"))


def overlap(labels: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each cluster of `labels`, its Jaccard index with the cluster of `others` that is most like it."""
    shared = contingency_matrix(labels, others)
    return (shared / (shared.sum(1, keepdims=True) + shared.sum(0) - shared)).max(1)


def nesting(directions: np.ndarray, labels: np.ndarray) -> Nesting | None:
    """The clusters as nested pairs, in which those with the nearest centres join first."""
    groups: list[Nesting] = list(range(labels.max() + 1))
    if len(groups) > 1:
        joins = linkage(normalize(membership(labels) @ directions), "average")
        for left, right in joins[:, :2].astype(int):
            groups.append((groups[left], groups[right]))
    return groups[-1] if groups else None


def membership(labels: np.ndarray) -> np.ndarray:
    """[clusters, n]: 1 where a point is in a cluster."""
    return (np.unique(labels[labels >= 0])[:, None] == labels).astype(np.float32)


def _similarities(states: Tensor) -> np.ndarray:
    """[n, layers, d] to [n, n] mean products. Standardising tames a model's outlier dimensions.

    The vectors keep their lengths, since a common sense lies near the mean, and its noise would otherwise grow.
    """
    gram, parts = torch.zeros(len(states), len(states)), states.unbind(1)
    for part in map(Tensor.float, parts):
        standard = (part - part.mean(0)) / (part.std(0) + 1e-6)
        gram.addmm_(standard, standard.T, alpha=1 / states[0].numel())
    return gram.numpy()


def _components(similarities: np.ndarray, seed: int) -> np.ndarray:
    vectors, values, _ = randomized_svd(similarities, min(_DIMENSIONS, len(similarities)), random_state=seed)
    return vectors * np.sqrt(values)


def _by_halves(points: np.ndarray, count: int, seed: int) -> Iterator[np.ndarray]:
    """Labellings of all the points, each of which was fitted on a random half."""
    means, generator = KMeans(count, n_init=3, random_state=seed), np.random.default_rng(seed)
    for _ in range(_SPLITS):
        for half in np.array_split(generator.permutation(len(points)), 2):
            pca = PCA(min(_CLUSTERED_DIMENSIONS, len(points) // 2), svd_solver="full").fit(points[half])
            reduced = pca.transform(points)
            yield means.fit(reduced[half]).predict(reduced)
