"""The default head: a whitened metric a view, selection, then branches."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyway.arrays import Ints
from manyway.heads.branches import grow_branches
from manyway.heads.calibration import Fitted, HeldOut
from manyway.heads.cascade import cheap_learner
from manyway.heads.fairness import shot_gain
from manyway.heads.metric import measure
from manyway.heads.one_shot import choose_without_held_out, is_one_shot
from manyway.heads.priors import prior_weights
from manyway.heads.prototypes import place_prototypes, prototype_state
from manyway.heads.refitting import Trials
from manyway.heads.selection import (
    PRICE,
    Choice,
    Contest,
    choose,
    held_out_logits,
    held_out_parts,
)
from manyway.heads.state import ScoringState, Term
from manyway.heads.task import FOLDS, Task, deal, draw_folds
from manyway.heads.threads import one_thread_pool

_AUDIT_FOLD = 512


@one_thread_pool()
def fit_adaptive(task: Task, seed: int | None = 0, price: float = PRICE) -> Fitted:
    random = np.random.default_rng(seed)
    if is_one_shot(task):
        choices = choose_without_held_out(task, random)
        return Fitted(_fair([choice.term() for choice in choices], task))
    folds = draw_folds(task, random)
    choices = choose(Contest.draw(task, folds, random), prior_weights(task), price)
    state = _fair([choice.term() for choice in choices], task)
    if task.source.views[0].learner in state.learners:
        # It casts no vote, but on everyday objects it is the best judge of strangers.
        plain = replace(prototype_state(task).terms[0], weight=0.0)
        state = replace(state, terms=(*state.terms, plain))
    held_out = HeldOut.join([_hold_out(state, choices, task, fold) for fold in folds])
    branches = grow_branches(task, folds, choices, held_out.logits, random)
    first = None
    if name := cheap_learner(state):
        stage = state.only(name)
        own = [each for each in choices if each.metric.view.learner == name]
        trials = [_hold_out(stage, own, task, fold) for fold in folds]
        first = Fitted(stage, HeldOut.join(trials))
    return Fitted(replace(state, branches=branches), held_out, first)


def place_adaptive(terms: Sequence[Term], task: Task) -> ScoringState:
    return _fair(place_prototypes(terms, task).terms, task)


def try_each_adaptive(terms: Sequence[Term], task: Task) -> Trials:
    """Hold out every picture in turn, from the metrics as well as the means."""
    hands = max(FOLDS, -(-len(task.labels) // _AUDIT_FOLD))
    with one_thread_pool():
        choices = [
            Choice(measure(task, term.view), term.shrinkage, term.weight)
            for term in terms
            if term.weight
        ]
        for fold in deal(task, np.random.default_rng(0), hands):
            yield fold, held_out_logits(choices, task, fold)


def _fair(terms: Sequence[Term], task: Task) -> ScoringState:
    return replace(ScoringState.plain(terms), gain=shot_gain(task.counts))


def _hold_out(
    state: ScoringState, choices: Sequence[Choice], task: Task, fold: Ints
) -> HeldOut:
    parts = list(held_out_parts(choices, task, fold))
    if len(state.terms) > len(choices):
        parts += prototype_state(task.apart_from(fold)).parts(task.reader(fold))
    state = replace(state, gain=shot_gain(task.without(fold)))
    return HeldOut.of(state, parts, task.labels[fold])
