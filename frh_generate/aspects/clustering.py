"""From vectors to one label for each use, without being told how many aspects there are."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from scipy.cluster.hierarchy import linkage
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.decomposition import PCA
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from ..geometry.frames import unit_rows
from .embedding import ECHO, SENTENCE

PAPER_CLUSTER_SIZE, PAPER_SAMPLES = 30, 8

_DIMENSIONS, _CLUSTERED_DIMENSIONS = 48, 12
_MOST, _USES_FOR_EACH = 8, 10  # aspects that are tried, and the uses that each needs on average
_SPLITS = 12  # times that the uses are cut into two halves
_KIND, _TOPIC = 0.6, 0.4  # the weights of the model's two answers
_FEWEST = 4  # uses of a cluster, for its distance from another to mean anything
_DISTINCT, _NEARLY = 0.3, 0.8  # the least separation that clusters need, or its share of the best that any have
_SEVERAL = 0.52  # mean separation plus half the agreement, from which a word has more than one aspect

Nesting = int | tuple["Nesting", "Nesting"]


class Clusters(NamedTuple):
    labels: np.ndarray
    points: np.ndarray
    stability: np.ndarray | None  # for each use, that of its cluster


def paper_clusters(states: Tensor) -> Clusters:
    clusterer = HDBSCAN(min_cluster_size=PAPER_CLUSTER_SIZE, min_samples=PAPER_SAMPLES, copy=True)
    return Clusters(clusterer.fit_predict(states.numpy()), states.numpy(), None)


def stable_clusters(views: Tensor, answers: Tensor, count: int | None, seed: int) -> Clusters:
    """`count` clusters or, without it, the most of which the model takes each for another kind of thing.

    `answers` [n, 2, d] are the feature vectors with which it would name the word's kind, and its sentence's topic.
    """
    kinds, topics = map(_similarities, answers[:, :, None, None].unbind(1))
    said = _KIND * kinds + _TOPIC * topics
    points = _components((_similarities(views) + said) / 2, seed)
    whole = Clusters(np.zeros(len(points), int), points, None)
    if count == 1:
        return whole
    counts = [count] if count else range(2, min(_MOST, len(points) // _USES_FOR_EACH) + 1)
    found = {n: _k_means(points, n, seed) for n in counts}
    pairs = _unlike_pairs(_similarities(views[:, [SENTENCE]]))
    apart = {n: separations(said, pairs, labels) for n, labels in found.items()}
    # A word with one sense has clusters too, such as its singular and its plural, but they don't change the answers.
    agreement = _correlation(said[pairs], _similarities(views[:, [ECHO]])[pairs])
    if not count and max(map(np.mean, apart.values())) + agreement / 2 < _SEVERAL:
        return whole
    needed = min(_DISTINCT, _NEARLY * max(map(np.min, apart.values())))
    chosen = max((n for n in counts if apart[n].min() > max(needed, 0)), default=counts[0])
    labels = found[chosen]
    stability = np.mean([overlap(labels, half) for half in _by_halves(points, chosen, seed)], 0)
    return Clusters(labels, points, stability[np.unique(labels, return_inverse=True)[1]])


def separations(products: np.ndarray, pairs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each two clusters, their centres' squared distance over the sum of their variances.

    Of the points' dot products [n, n], only those of `pairs` give a centre, so that noise adds nothing to a distance.
    """
    members = membership(labels)
    if len(sizes := members.sum(1)) < 2 or sizes.min() < _FEWEST:
        return np.zeros(1)
    centres = members @ (products * pairs) @ members.T / (members @ pairs @ members.T).clip(1)
    lengths, (a, b) = centres.diagonal(), np.triu_indices(len(sizes), 1)
    variances = (members @ products.diagonal() / sizes - lengths).clip(1e-6)
    return (lengths[a] + lengths[b] - 2 * centres[a, b]) / (variances[a] + variances[b])


def _unlike_pairs(similarities: np.ndarray) -> np.ndarray:
    """[n, n] bool: all pairs but a use with itself and with its nearest. Near copies would look like a sense."""
    further = similarities < np.partition(similarities, -2)[:, [-2]]
    return further & further.T


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.nan_to_num(torch.from_numpy(np.stack([first, second])).corrcoef()[0, 1].item()))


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


def _by_halves(points: np.ndarray, count: int, seed: int) -> Iterator[np.ndarray]:
    """Labellings of all the points, each of which was fitted on a random half."""
    means, generator = KMeans(count, n_init=3, random_state=seed), np.random.default_rng(seed)
    for _ in range(_SPLITS):
        for half in np.array_split(generator.permutation(len(points)), 2):
            pca = PCA(min(_CLUSTERED_DIMENSIONS, len(points) // 2), svd_solver="full").fit(points[half])
            reduced = normalize(pca.transform(points))
            yield means.fit(reduced[half]).predict(reduced)
