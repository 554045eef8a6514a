"""Cosine prototypes: ProtoNet's classifier, with the logit scale of P>M>F."""

import numpy as np

from manyway.arrays import unit
from manyway.heads.calibration import Fitted
from manyway.heads.refitting import fit_with_folds
from manyway.heads.state import Projection, ScoringState, Term, as_stored
from manyway.heads.task import Task

SCALE = 10.0


def fit_prototypes(task: Task, seed: int | None = 0) -> Fitted:
    return fit_with_folds(prototype_state, task, seed)


def prototype_state(task: Task) -> ScoringState:
    view = task.source.views[0]
    means = task.class_means(lambda block: task.reader(block)(view))
    term = Term(
        view=view,
        projection=Projection.centring(np.zeros_like(means[0])),
        means=as_stored(unit(means)),
        weight=SCALE,
        balanced=False,
    )
    return ScoringState.plain([term])
