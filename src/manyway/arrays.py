"""Array types and the few operations that every layer needs."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def unit(vectors: Floats) -> Floats:
    """Scale rows to length one; zero rows stay zero."""
    return vectors / lengths(vectors)[..., None]


def lengths(vectors: Floats) -> Floats:
    """Row lengths, floored so that they can divide."""
    return np.maximum(np.sqrt(np.einsum("...i,...i", vectors, vectors)), 1e-12)


def blocks(count: int, size: int = 1024) -> Iterator[slice]:
    """Cut ``range(count)`` into slices of at most ``size``."""
    for start in range(0, count, size):
        yield slice(start, min(start + size, count))


def top_columns(scores: Floats, count: int) -> Ints:
    """Each row's ``count`` best columns, best first; ties go to the lowest."""
    if count >= scores.shape[1]:
        return np.argsort(-scores, axis=1, kind="stable")
    best = np.sort(np.argpartition(scores, -count, axis=1)[:, -count:], axis=1)
    order = np.argsort(-np.take_along_axis(scores, best, 1), axis=1, kind="stable")
    return np.take_along_axis(best, order, 1)


def softmax(logits: Floats) -> Floats:
    """Row-wise softmax, here so that predicting need not import SciPy."""
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def group_sums(rows: Floats, groups: Ints, count: int) -> Floats:
    """Sum the rows of each group: (n, d) to (count, d)."""
    # Late, so that predicting need not import SciPy.
    from scipy.sparse import coo_array

    ones = np.ones(len(groups), rows.dtype)
    members = coo_array((ones, (groups, np.arange(len(groups)))), (count, len(groups)))
    return members.tocsr() @ rows


def sure_gain(before: Floats, after: Floats, errors: float = 1) -> float:
    """The mean fall in paired losses, less this many of its standard errors."""
    gains = before - after
    return float(gains.mean() - errors * gains.std() / len(gains) ** 0.5)
