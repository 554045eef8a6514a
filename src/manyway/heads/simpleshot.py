"""SimpleShot: centre, normalise, then take the nearest class mean.

The method centres on a base set's mean. There is none here, so the support's serves.
"""

from dataclasses import replace

import numpy as np

from manyway.heads.calibration import Fitted
from manyway.heads.prototypes import SCALE
from manyway.heads.refitting import fit_with_folds
from manyway.heads.state import Projection, ScoringState, Term, as_stored
from manyway.heads.task import Task


def fit_simpleshot(task: Task, seed: int | None = 0) -> Fitted:
    return fit_with_folds(simpleshot_state, task, seed)


def simpleshot_state(task: Task) -> ScoringState:
    view = task.source.views[0]
    raw_means = task.class_means(lambda block: task.reader(block)(view))
    centre = np.average(raw_means, axis=0, weights=task.counts).astype(np.float32)
    projection = Projection.centring(centre)
    means = as_stored(
        task.class_means(lambda block: projection.apply(task.reader(block)(view)))
    )
    term = Term(
        view=view, projection=projection, means=means, weight=SCALE, balanced=False
    )
    # For a unit query, minus half the squared distance, up to a constant.
    bias = -SCALE / 2 * np.square(means).sum(axis=1)
    return replace(ScoringState.plain([term]), bias=bias)
