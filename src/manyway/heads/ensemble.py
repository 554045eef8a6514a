"""Heads over several learners' usual embeddings, with no metric of their own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyway.arrays import Floats
from manyway.heads.prototypes import SCALE, bare_term, place_prototypes
from manyway.heads.source import View
from manyway.heads.state import ScoringState, Term, as_stored
from manyway.heads.task import Task

# A learner with less of a blend than this changes no answer, and need not run.
_NO_SHARE = 1e-6


def leading_views(task: Task) -> list[View]:
    """Each learner's first view."""
    views: dict[str, View] = {}
    for view in task.source.views:
        views.setdefault(view.learner, view)
    return list(views.values())


def equal_terms(views: Sequence[View]) -> list[Term]:
    """Terms whose sum is the mean cosine over these views."""
    return [replace(bare_term(view), weight=SCALE / len(views)) for view in views]


def all_learners_state(task: Task) -> ScoringState:
    return place_prototypes(equal_terms(leading_views(task)), task)


def unit_means(views: Sequence[View], task: Task, width: int = 0) -> Floats:
    """Class means of unit features, padded to one width: (views, classes, width)."""
    width = max(width, *(view.width for view in views))
    means = np.zeros((len(views), task.classes, width), np.float32)
    for own, view in zip(means, views, strict=True):
        own[:, : view.width] = task.class_means(lambda b, v=view: task.read(v, b))  # type: ignore[misc]
    return means


def blended_state(views: Sequence[View], mixes: Floats, task: Task) -> ScoringState:
    """Cosine prototypes on a concatenation of weighted sums of unit features.

    ``mixes`` has each sum's weights: (sums, views). The query's length is left out,
    since it scales all of its logits alike.
    """
    blend = mixes.T @ mixes
    blend /= blend.sum()
    kept = np.flatnonzero(blend.sum(axis=1) > _NO_SHARE)
    terms = [
        replace(
            bare_term(views[at]),
            balanced=True,
            weight=SCALE * float(blend[at].sum()),
            blend=tuple(blend[at, kept].tolist()),
        )
        for at in kept.tolist()
    ]
    return place_blended(terms, task)


def place_blended(terms: Sequence[Term], task: Task) -> ScoringState:
    means = unit_means([term.view for term in terms], task)
    mixed = np.tensordot(np.array([t.blend for t in terms], np.float32), means, 1)
    mixed /= np.sqrt(np.maximum(np.einsum("kcd,kcd->c", mixed, means), 1e-24))[:, None]
    return ScoringState.plain(
        [
            replace(t, means=as_stored(own[:, : t.view.width] * (SCALE / t.weight)))
            for t, own in zip(terms, mixed, strict=True)
        ]
    )
