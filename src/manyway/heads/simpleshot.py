"""SimpleShot: centre, normalise, then take the nearest class mean."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyway.arrays import Floats
from manyway.heads.calibration import Fitted
from manyway.heads.prototypes import bare_term
from manyway.heads.refitting import fit_with_folds
from manyway.heads.state import Projection, ScoringState, Term, as_stored
from manyway.heads.task import Task


def fit_simpleshot(task: Task, seed: int | None = 0) -> Fitted:
    return fit_with_folds(simpleshot_state, place_simpleshot, task, task, seed)


def simpleshot_state(task: Task, centre: Floats | None = None) -> ScoringState:
    """``centre`` is the base set's mean feature; without it, the support's serves."""
    view, remark = task.source.views[0], ""
    if centre is None:
        raw_means = task.class_means(lambda block: task.reader(block)(view))
        centre = np.average(raw_means, axis=0, weights=task.counts).astype(np.float32)
        remark = "centred on the support's mean, as no base set was given"
    term = replace(bare_term(view), projection=Projection.centring(centre))
    return replace(place_simpleshot([term], task), remark=remark)


def place_simpleshot(terms: Sequence[Term], task: Task) -> ScoringState:
    """The state of the task's classes under this term: project, then average."""
    (term,) = terms
    means = as_stored(
        task.class_means(lambda block: term.project(task.reader(block)(term.view)))
    )
    # For a unit query, minus half the squared distance, up to a constant.
    bias = -term.weight / 2 * np.square(means).sum(axis=1)
    return replace(ScoringState.plain([replace(term, means=means)]), bias=bias)
