"""From vectors to one label for each use, without being told how many aspects there are."""

import math

import numpy as np
import torch
from sklearn.cluster import HDBSCAN
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd
from torch import Tensor

from ..geometry.frames import unit_rows

PAPER_CLUSTER_SIZE, PAPER_SAMPLES = 30, 8

_VIEW_WEIGHTS = (1, 1, 2)  # the word, its neighbourhood, its sentence
_DIMENSIONS, _DENSITY_DIMENSIONS = 48, 12  # HDBSCAN finds little in more
_SMALLEST = 5
_RESOLUTION = 0.85  # of modularity: lower merges more
_DISTINCT = 0.17  # the cosine distance that some two aspects' word vectors must reach


def paper_labels(states: Tensor) -> np.ndarray:
    clusterer = HDBSCAN(min_cluster_size=PAPER_CLUSTER_SIZE, min_samples=PAPER_SAMPLES, copy=True)
    return clusterer.fit_predict(states.numpy())


def reduce(views: Tensor) -> np.ndarray:
    """[n, 3, layers, d] to their joint principal components. Standardising tames a model's outlier dimensions."""
    gram = torch.zeros(len(views), len(views))
    for weight, view in zip(_VIEW_WEIGHTS, views.unbind(1), strict=True):
        for layer in view.float().unbind(1):
            standard = unit_rows((layer - layer.mean(0)) / (layer.std(0) + 1e-6))
            gram.addmm_(standard, standard.T, alpha=weight)
    vectors, values, _ = randomized_svd(gram.numpy(), min(_DIMENSIONS, len(views)), random_state=0)
    return vectors * np.sqrt(values)


def labels(points: np.ndarray, views: Tensor) -> np.ndarray:
    """HDBSCAN's leaves are pure but many, and leave most points out. So each takes its nearest, and they merge."""
    dense, count = normalize(points[:, :_DENSITY_DIMENSIONS]), len(points)
    size = max(_SMALLEST, count // 60) if count > 120 else 3  # few sentences have no larger leaves
    found = HDBSCAN(
        min_cluster_size=size, min_samples=min(3, size - 1), cluster_selection_method="leaf", copy=True
    ).fit_predict(dense)
    if found.max() < 1:
        return np.zeros(count, int)
    for _ in range(5):
        found = (dense @ normalize(membership(found) @ dense).T).argmax(1)
    found = _merge(normalize(points), found)
    return found if spread(views, found) >= _DISTINCT else np.zeros(count, int)


def membership(found: np.ndarray) -> np.ndarray:
    """[clusters, n]: 1 where a point is in a cluster."""
    return (np.unique(found[found >= 0])[:, None] == found).astype(np.float32)


def _merge(points: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Join clusters while that raises the modularity of the graph of nearest neighbours."""
    links = kneighbors_graph(points, min(round(1.7 * math.sqrt(len(points))), len(points) // 4)).astype(np.float32)
    links = (links + links.T).toarray() / (2 * links.sum())
    surplus = links - _RESOLUTION * np.outer(links.sum(0), links.sum(0))
    np.fill_diagonal(surplus, 0)
    while True:
        for _ in range(4):  # each point moves to the cluster that it is best linked with
            found = (membership(found) @ surplus).argmax(0)
        members = membership(found)
        found, gains, sizes = members.argmax(0), members @ surplus @ members.T, members.sum(1)
        np.fill_diagonal(gains, -np.inf)
        if sizes.min() < _SMALLEST:
            gains[np.arange(len(sizes)) != sizes.argmin()] = -np.inf
        elif gains.max() <= 0:
            return found
        absorbed, keeper = np.unravel_index(gains.argmax(), gains.shape)
        found[found == absorbed] = keeper


def spread(views: Tensor, found: np.ndarray) -> float:
    """The largest cosine distance between two clusters' mean word vectors, less what sampling noise adds to it.

    Centred on the word itself, even one use has clusters. So the origin here is the sentences' mean state.
    """
    members = torch.from_numpy(membership(found))
    sizes, sums = members.sum(1), torch.zeros(len(members), len(members))
    for word, sentence in zip(views[:, 0].unbind(1), views[:, 2].unbind(1), strict=True):
        totals = members @ unit_rows((word.float() - sentence.float().mean(0)) / (word.float().std(0) + 1e-6))
        sums += totals @ totals.T / views.shape[2]
    products = (sums - sizes.diag()) / (sizes.outer(sizes) - sizes.diag())  # over pairs of different points
    lengths = products.diagonal().clamp(min=1e-6).sqrt()
    return float(1 - (products / lengths.outer(lengths)).min())
