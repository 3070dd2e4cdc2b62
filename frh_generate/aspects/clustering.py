"""From vectors to one label for each use, without being told how many aspects there are."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.cluster.hierarchy import linkage
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from ..geometry.frames import unit_rows
from .embedding import RECALL, SENTENCE

PAPER_CLUSTER_SIZE, PAPER_SAMPLES = 30, 8

_DIMENSIONS, _CLUSTERED_DIMENSIONS = 48, 12
_MOST, _USES_FOR_EACH = 8, 10  # aspects that are tried, and the uses that each needs on average
_SPLITS = 12  # times that the uses are cut into two halves
_KINDS = 0.5  # the weight of what the model says a word is, beside 1 for the word's states
_DISTINCT, _PLAINLY = 0.025, 0.045  # cosine distances between clusters' kinds: for one more aspect, and for any two
_FEWEST = 4  # uses of a cluster, for that distance to mean anything
_SEPARATION = 0.043  # cosine distance between the clusters' word states, from which they are senses
_STABLE, _SUPPORT = 0.6, 0.8  # an adjusted Rand index and standard deviations, from which nearer clusters are too

Nesting = int | tuple["Nesting", "Nesting"]


class Clusters(NamedTuple):
    labels: np.ndarray
    points: np.ndarray
    stability: np.ndarray | None  # for each use, that of its cluster


def paper_clusters(states: Tensor) -> Clusters:
    clusterer = HDBSCAN(min_cluster_size=PAPER_CLUSTER_SIZE, min_samples=PAPER_SAMPLES, copy=True)
    return Clusters(clusterer.fit_predict(states.numpy()), states.numpy(), None)


def stable_clusters(views: Tensor, kinds: Tensor, count: int | None, seed: int) -> Clusters:
    """`count` clusters or, without it, the most of which the model takes each for another kind of thing.

    `kinds` [n, d] are the unit feature vectors with which it would say what the word is in each use.
    """
    points = _components((_similarities(views) + _KINDS * _similarities(kinds[:, None, None])) / (1 + _KINDS), seed)
    whole = Clusters(np.zeros(len(points), int), points, None)
    if count == 1:
        return whole
    counts = [count] if count else range(2, min(_MOST, len(points) // _USES_FOR_EACH) + 1)
    found = {n: _k_means(points, n, seed) for n in counts}
    apart = {n: _least_distance(kinds, labels) for n, labels in found.items()}
    chosen = max(n for n in counts if n == counts[0] or apart[n] >= _DISTINCT)
    labels, halves = found[chosen], _by_halves(points, chosen, seed)
    # A word with one sense has stable clusters too, such as its singular and its plural. Senses show in three ways.
    if not (
        count
        or apart[chosen] >= _PLAINLY
        or _separation(views, labels) >= _SEPARATION
        or (
            np.mean([adjusted_rand_score(*own) for own in halves]) >= _STABLE
            and _support(views, chosen, seed) >= _SUPPORT
        )
    ):
        return whole
    stability = np.mean([overlap(labels, half) for pair in halves for half in pair], 0)
    return Clusters(labels, points, stability[np.unique(labels, return_inverse=True)[1]])


def _distances(sums: Tensor, sizes: Tensor) -> Tensor:
    """The cosine distances between clusters, from their unit vectors' summed products, less what noise adds."""
    products = (sums - sizes.diag()) / (sizes.outer(sizes) - sizes.diag()).clamp(min=1)  # over pairs of different uses
    lengths = products.diagonal().where(sizes > 1, 1).clamp(min=1e-6).sqrt()
    return 1 - products / lengths.outer(lengths)


def _least_distance(kinds: Tensor, labels: np.ndarray) -> float:
    members = torch.from_numpy(membership(labels))
    sizes, totals = members.sum(1), members @ kinds
    if len(sizes) < 2 or sizes.min() < _FEWEST:
        return 0.0
    return float(_distances(totals @ totals.T, sizes).fill_diagonal_(2).min())


def _separation(views: Tensor, labels: np.ndarray) -> float:
    """The mean cosine distance between the clusters' word states, less what sampling noise adds to it.

    Centred on the word itself, even one sense has distant clusters. So the origin here is the sentences' mean state.
    """
    members, layers = torch.from_numpy(membership(labels)), views.shape[2]
    sizes, sums = members.sum(1), torch.zeros(len(members), len(members))
    for word, sentence in zip(views[:, RECALL].float().unbind(1), views[:, SENTENCE].float().unbind(1), strict=True):
        totals = members @ unit_rows((word - sentence.mean(0)) / (word.std(0) + 1e-6))
        sums += totals @ totals.T / layers
    pairs = sizes.outer(sizes).fill_diagonal_(0)
    return float((_distances(sums, sizes) * pairs).sum() / pairs.sum().clamp(min=1))


def _support(views: Tensor, count: int, seed: int) -> float:
    """How much more alike two sentences are, in standard deviations, if their word states fall in one cluster."""
    labels = _k_means(_components(_similarities(views[:, [RECALL]]), seed), count, seed)
    pairs = np.triu(np.ones((len(labels),) * 2, bool), 1)
    alike, together = _similarities(views[:, [SENTENCE]])[pairs], (labels[:, None] == labels)[pairs]
    return 0.0 if together.all() else float((alike[together].mean() - alike[~together].mean()) / (alike.std() + 1e-9))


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


def _similarities(views: Tensor) -> np.ndarray:
    """[n, views, layers, d] to [n, n] mean cosines. Standardising tames a model's outlier dimensions."""
    gram, parts = torch.zeros(len(views), len(views)), views.flatten(1, 2).unbind(1)
    for part in map(Tensor.float, parts):
        standard = unit_rows((part - part.mean(0)) / (part.std(0) + 1e-6))
        gram.addmm_(standard, standard.T, alpha=1 / len(parts))
    return gram.numpy()


def _components(similarities: np.ndarray, seed: int) -> np.ndarray:
    vectors, values, _ = randomized_svd(similarities, min(_DIMENSIONS, len(similarities)), random_state=seed)
    return vectors * np.sqrt(values)


def _k_means(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    return KMeans(count, n_init=20, random_state=seed).fit_predict(normalize(points[:, :_CLUSTERED_DIMENSIONS]))


def _by_halves(points: np.ndarray, count: int, seed: int) -> list[list[np.ndarray]]:
    """Pairs of labellings of all the points. Those of a pair were fitted on separate halves."""
    found, means = [], KMeans(count, n_init=3, random_state=seed)
    generator, size = np.random.default_rng(seed), min(_CLUSTERED_DIMENSIONS, len(points) // 2)
    for _ in range(_SPLITS):
        halves = np.array_split(generator.permutation(len(points)), 2)
        spaces = [normalize(PCA(size, svd_solver="full").fit(points[half]).transform(points)) for half in halves]
        found.append([means.fit(x[half]).predict(x) for x, half in zip(spaces, halves, strict=True)])
    return found
