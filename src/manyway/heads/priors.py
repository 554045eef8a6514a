"""How far to trust each view before any picture has been held out.

A backbone's final embedding spreads what it knows well, such as everyday objects,
over the whole sphere. Pictures that it crowds together, such as one aisle's products
or one script's letters, differ in detail that other views and a metric bring out.
"""

from collections.abc import Sequence

import numpy as np

from manyway.arrays import Floats
from manyway.heads.task import Task

# From a broad task to a very narrow one. Each setting that depends on crowding has a
# value for each of these, interpolated between.
CROWDINGS = (0.12, 0.3, 0.5, 0.7)


def crowding(task: Task) -> float:
    """Mean cosine between pictures of different classes, in the leading view."""
    firsts = np.unique(task.labels, return_index=True)[1]
    features = task.read(task.source.views[0], firsts)
    pairs = np.square(features.sum(axis=0)).sum() - np.square(features).sum()
    return float(pairs / (task.classes * (task.classes - 1)))


def at_crowding(level: float, values: Sequence[float]) -> float:
    return float(np.interp(level, CROWDINGS, values))


def prior_weights(task: Task) -> Floats:
    """A weight for each of the source's views, summing to one."""
    level = crowding(task)
    weights = np.array([at_crowding(level, view.prior) for view in task.source.views])
    return weights / weights.sum()
