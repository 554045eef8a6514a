"""Class trees, as a list of ever coarser partitions."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from manyway.arrays import Floats, Ints, blocks, group_sums, unit


def first_neighbour_levels(prototypes: Floats) -> list[Ints]:
    """Cluster by first neighbour, then cluster the clusters, until one is left.

    Written from Eq. 4 of "Scaling Few-Shot Learning for the Open World".

    Parameters
    ----------
    prototypes : ndarray of shape (n_classes, n_features)

    Returns
    -------
    levels : list of ndarray of shape (n_classes,)
        Each class's cluster, finest first. Every level has two clusters or more.
    """
    levels = []
    clusters: Ints = np.arange(len(prototypes))
    centres = prototypes
    while (clusters := _link_nearest(unit(centres))[clusters]).max() > 0:
        levels.append(clusters)
        centres = group_sums(prototypes, clusters, clusters.max() + 1)
    return levels


def tree_distances(levels: Sequence[Ints], classes: int) -> Ints:
    """Eq. 5: the levels, the leaves included, at which two classes are apart."""
    distances = 1 - np.eye(classes, dtype=np.uint8)
    for clusters in levels:
        distances += clusters[:, None] != clusters
    return distances


def folder_levels(places: Sequence[Sequence[str]]) -> list[Ints]:
    """The same form from the folders above each class, outermost first."""
    levels: list[Ints] = []
    for depth in range(max(map(len, places), default=0), 0, -1):
        names = ["/".join(place[:depth]) for place in places]
        clusters = np.unique(names, return_inverse=True)[1]
        if clusters.max() > 0:
            levels.append(clusters)
    return levels


def _link_nearest(points: Floats) -> Ints:
    count = len(points)
    nearest = np.empty(count, np.intp)
    for block in blocks(count):
        similarity = points[block] @ points.T
        np.fill_diagonal(similarity[:, block], -np.inf)
        nearest[block] = similarity.argmax(axis=1)
    links = coo_array((np.ones(count), (np.arange(count), nearest)), (count, count))
    return connected_components(links, directed=False)[1]
