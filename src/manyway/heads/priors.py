"""How far to trust each view before any picture has been held out.

A backbone's final embedding spreads what it knows well, such as everyday objects,
over the whole sphere. Pictures that it crowds together, such as one aisle's products
or one script's letters, differ in detail that other views and a metric bring out.
"""

from collections.abc import Sequence

import numpy as np

from manyway.arrays import Floats, Ints, unit
from manyway.heads.source import View
from manyway.heads.task import Task

# From a broad task to a very narrow one. Each setting that depends on crowding has a
# value for each of these, interpolated between.
CROWDINGS = (0.12, 0.3, 0.5, 0.7)
# A view that disagrees with the leading one about which pictures are alike is seeing
# pose or background. It gets no trust below the first agreement and all above the
# second, unless the task is so narrow that the leading view is no judge.
AGREEMENTS = (0.6, 0.8)
_BENEFIT_OF_DOUBT = (0, 0, 0, 1)
_SAMPLE_CLASSES = 512


def crowding(task: Task) -> float:
    """Mean cosine between pictures of different classes, in the leading view."""
    features = task.read(task.source.views[0], _one_a_class(task))
    return float(_pairs(features).mean())


def at_crowding(level: float, values: Sequence[float]) -> float:
    return float(np.interp(level, CROWDINGS, values))


def prior_weights(task: Task) -> Floats:
    """A weight for each of the source's views; they sum to one if all are trusted."""
    level, pictures = crowding(task), _one_a_class(task)

    def likeness(view: View) -> Floats:
        features = task.read(view, pictures)
        cosines = _pairs(unit(features - features.mean(axis=0)))
        return unit(cosines - cosines.mean())

    leader, *others = task.source.views
    reference = likeness(leader)
    weights = [at_crowding(level, leader.prior)]
    for view in others:
        if weight := at_crowding(level, view.prior):
            agreement = _less_one_error(
                float(likeness(view) @ reference), len(pictures)
            )
            trust = float(np.interp(agreement, AGREEMENTS, (0, 1)))
            weight *= max(trust, at_crowding(level, _BENEFIT_OF_DOUBT))
        weights.append(weight)
    return np.array(weights) / sum(
        at_crowding(level, v.prior) for v in task.source.views
    )


def _one_a_class(task: Task) -> Ints:
    return task.firsts[:: -(-task.classes // _SAMPLE_CLASSES)]


def _pairs(features: Floats) -> Floats:
    return (features @ features.T)[np.triu_indices(len(features), 1)]


def _less_one_error(correlation: float, count: int) -> float:
    """A correlation lowered by its standard error: few pictures agree by chance."""
    fisher = np.arctanh(np.clip(correlation, -0.999, 0.999))
    return float(np.tanh(fisher - max(count - 3, 1) ** -0.5))
