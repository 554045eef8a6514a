"""ProtoNet's classifier, with the logit scale of P>M>F, and its variants."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyway.arrays import Floats, unit
from manyway.heads.calibration import Fitted
from manyway.heads.confidence import Confidence
from manyway.heads.refitting import fit_with_folds
from manyway.heads.source import View
from manyway.heads.state import Projection, ScoringState, Term, as_stored
from manyway.heads.task import Task

SCALE = 10.0


def fit_prototypes(task: Task, seed: int | None = 0) -> Fitted:
    return fit_with_folds(prototype_state, place_prototypes, task, task, seed)


def prototype_state(task: Task, scale: float = SCALE) -> ScoringState:
    term = replace(bare_term(task.source.views[0]), weight=scale)
    return place_prototypes([term], task)


def place_prototypes(terms: Sequence[Term], task: Task) -> ScoringState:
    """The state of the task's classes under these terms: average, then project."""

    def placed(term: Term) -> Term:
        means = task.class_means(lambda b: term.prepare(task.reader(b)(term.view)))
        return replace(term, means=as_stored(term.projection.apply(means)))

    return ScoringState.plain([placed(term) for term in terms])


def euclidean_state(task: Task) -> ScoringState:
    """Minus the squared distance to each class's mean."""
    cosine = replace(bare_term(task.source.views[0]), weight=0.0)
    raw = replace(cosine.projection, normalises=False)
    state = place_euclidean([replace(cosine, projection=raw, weight=2.0), cosine], task)
    # Dot products say nothing of strangers, so a cosine that casts no vote does.
    return replace(state, confidence=Confidence(cue_weights=(0.0, 1.0)))


def place_euclidean(terms: Sequence[Term], task: Task) -> ScoringState:
    state = place_prototypes(terms, task)
    return replace(state, bias=-np.square(state.terms[0].means).sum(axis=1))


def zscored_state(task: Task, scale: float = SCALE) -> ScoringState:
    """Cosine prototypes of features that are each standardised over their components.

    To a cosine, that only removes the direction in which all components rise together.
    """
    term = bare_term(task.source.views[0])
    together = unit(np.ones((1, term.view.width), np.float32)).T
    stretch = np.full(1, -1, np.float32)
    projection = replace(term.projection, basis=together, stretch=stretch)
    return place_zscored([replace(term, projection=projection, weight=scale)], task)


def place_zscored(terms: Sequence[Term], task: Task) -> ScoringState:
    (term,) = terms
    means = task.class_means(lambda block: term.project(task.reader(block)(term.view)))
    return ScoringState.plain([replace(term, means=as_stored(unit(means)))])


def with_linear(
    state: ScoringState, linear: tuple[Floats, Floats] | None
) -> ScoringState:
    """With few-shot-baseline's trained weights and bias, if there are any."""
    if linear is None:
        return state
    term = replace(state.terms[0], means=as_stored(linear[0]))
    return replace(state, terms=(term,), bias=linear[1])


def bare_term(view: View) -> Term:
    """A view as the learner gave it, with no classes yet."""
    origin = np.zeros(view.width, np.float32)
    return Term(
        view=view,
        projection=Projection.centring(origin),
        means=origin[None][:0],
        weight=SCALE,
        balanced=False,
    )
