"""The losses of ProtoNet and SHA-Pipeline, on features."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from manyway.arrays import Ints
from manyway.heads.prototypes import SCALE
from manyway.hierarchy import first_neighbour_levels, tree_distances

_NO_VARIANCE = 1e-12


def zscore(features: Tensor) -> Tensor:
    """Standardise over the components of each vector."""
    centred = features - features.mean(-1, keepdim=True)
    return centred / centred.square().mean(-1, keepdim=True).clamp_min(1e-12).sqrt()


def class_sums(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    return features.new_zeros(classes, *features.shape[1:]).index_add(
        0, labels, features
    )


def prototypes_of(features: Tensor, labels: Tensor, classes: int) -> Tensor:
    counts = class_sums(torch.ones_like(features[:, :1]), labels, classes)
    return class_sums(features, labels, classes) / counts


def logits_of(queries: Tensor, prototypes: Tensor, distance: str = "cosine") -> Tensor:
    if distance == "euclidean":
        # Minus the squared distance, up to a constant for each query.
        return 2 * queries @ prototypes.T - prototypes.square().sum(1)
    return SCALE * normalize(queries) @ normalize(prototypes).T


def tree_of(prototypes: Tensor) -> tuple[Tensor, int]:
    """Tree distances between classes, and the tree's height. They take no gradient."""
    levels = first_neighbour_levels(prototypes.detach().cpu().numpy())
    distances = torch.from_numpy(tree_distances(levels, len(prototypes)))
    return distances.to(prototypes), len(levels) + 1


def cpcc(prototypes: Tensor, tree: Tensor) -> Tensor | None:
    """Correlation of cosine and tree distance; None where either does not vary."""
    first, second = torch.triu_indices(len(tree), len(tree), 1, device=tree.device)
    units = normalize(prototypes)
    pairs = torch.stack([1 - units @ units.T, tree])[:, first, second]
    centred = pairs - pairs.mean(1, keepdim=True)
    variances = centred.square().mean(1)
    if variances.min() < _NO_VARIANCE:
        return None
    return (centred[0] * centred[1]).mean() / (variances[0] * variances[1]).sqrt()


def margins(tree: Tensor, height: int, spreads: Tensor) -> Tensor:
    """M(i, j) for each anchor class i and negative class j."""
    usual = spreads.mean()
    return tree * (1 - usual) / height + usual - spreads[:, None] + spreads


def triplet_hinge(
    anchors: Tensor, positives: Tensor, negatives: Tensor, margin: Tensor
) -> Tensor:
    near, far = ((anchors - each).square().sum(1) for each in (positives, negatives))
    return (near - far + margin).relu().mean()


def class_spreads(units: Tensor, labels: Tensor, classes: int) -> Tensor:
    """Mean cosine distance between distinct pictures of each class."""
    counts = class_sums(torch.ones_like(units[:, 0]), labels, classes)
    cosines = class_sums(units, labels, classes).square().sum(1) - counts
    return 1 - cosines / (counts * (counts - 1))


def hierarchical_triplet(
    clean: Tensor,
    copies: Tensor,
    labels: Ints,
    prototypes: Tensor,
    random: np.random.Generator,
) -> Tensor:
    """One triplet for each augmented copy, from clean pictures and copies pooled."""
    units, pooled = normalize(torch.cat([clean, copies])), np.tile(labels, 2)
    anchors = np.arange(len(labels), len(pooled))
    positives, negatives = draw_triplets(pooled, anchors, random)
    spreads = class_spreads(
        units.detach(), torch.as_tensor(pooled, device=units.device), len(prototypes)
    )
    margin = margins(*tree_of(prototypes), spreads)[labels, pooled[negatives]]
    return triplet_hinge(units[anchors], units[positives], units[negatives], margin)


def draw_triplets(
    labels: Ints, anchors: Ints, random: np.random.Generator
) -> tuple[Ints, Ints]:
    """For each anchor, another picture of its class and one of any other class."""
    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    size, start = (each[labels[anchors]] for each in (counts, counts.cumsum() - counts))
    own = np.argsort(order)[anchors] - start
    positives = start + (own + random.integers(1, size)) % size
    negatives = (start + random.integers(size, len(labels))) % len(labels)
    return order[positives], order[negatives]
