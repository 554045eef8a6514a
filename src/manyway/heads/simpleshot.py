"""SimpleShot: centre, normalise, then take the nearest class mean.

The method centres on a base set's mean. There is none here, so the support's serves.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyway.heads.calibration import Fitted
from manyway.heads.prototypes import bare_term
from manyway.heads.refitting import fit_with_folds
from manyway.heads.state import ScoringState, Term, as_stored
from manyway.heads.task import Task


def fit_simpleshot(task: Task, seed: int | None = 0) -> Fitted:
    return fit_with_folds(simpleshot_state, task, seed)


def simpleshot_state(task: Task) -> ScoringState:
    view = task.source.views[0]
    raw_means = task.class_means(lambda block: task.reader(block)(view))
    centre = np.average(raw_means, axis=0, weights=task.counts).astype(np.float32)
    return place_simpleshot([bare_term(task, centre)], task)


def place_simpleshot(terms: Sequence[Term], task: Task) -> ScoringState:
    """The state of the task's classes under this term: project, then average."""
    (term,) = terms
    means = as_stored(
        task.class_means(lambda block: term.project(task.reader(block)(term.view)))
    )
    # For a unit query, minus half the squared distance, up to a constant.
    bias = -term.weight / 2 * np.square(means).sum(axis=1)
    return replace(ScoringState.plain([replace(term, means=means)]), bias=bias)
