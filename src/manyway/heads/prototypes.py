"""Cosine prototypes: ProtoNet's classifier, with the logit scale of P>M>F."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyway.arrays import Floats
from manyway.heads.calibration import Fitted
from manyway.heads.refitting import fit_with_folds
from manyway.heads.state import Projection, ScoringState, Term, as_stored
from manyway.heads.task import Task

SCALE = 10.0


def fit_prototypes(task: Task, seed: int | None = 0) -> Fitted:
    return fit_with_folds(prototype_state, task, seed)


def prototype_state(task: Task) -> ScoringState:
    origin = np.zeros(task.source.views[0].width, np.float32)
    return place_prototypes([bare_term(task, origin)], task)


def place_prototypes(terms: Sequence[Term], task: Task) -> ScoringState:
    """The state of the task's classes under these terms: average, then project."""

    def placed(term: Term) -> Term:
        means = task.class_means(lambda b: term.prepare(task.reader(b)(term.view)))
        return replace(term, means=as_stored(term.projection.apply(means)))

    return ScoringState.plain([placed(term) for term in terms])


def bare_term(task: Task, centre: Floats) -> Term:
    """The leading view as the learner gave it, less a centre, with no classes yet."""
    return Term(
        view=task.source.views[0],
        projection=Projection.centring(centre),
        means=centre[None][:0],
        weight=SCALE,
        balanced=False,
    )
