"""The default head: a whitened metric a view, selection, then branches."""

from dataclasses import replace

import numpy as np

from manyway.heads.branches import grow_branches
from manyway.heads.calibration import Fitted, HeldOut
from manyway.heads.fairness import shot_gain
from manyway.heads.one_shot import choose_without_held_out, is_one_shot
from manyway.heads.priors import prior_weights
from manyway.heads.selection import Contest, choose, held_out_logits
from manyway.heads.state import ScoringState
from manyway.heads.task import Task, draw_folds
from manyway.heads.threads import one_thread_pool


@one_thread_pool()
def fit_adaptive(task: Task, seed: int | None = 0) -> Fitted:
    random = np.random.default_rng(seed)
    folds = draw_folds(task, random)
    if is_one_shot(task):
        choices = choose_without_held_out(task, random)
    else:
        choices = choose(Contest.draw(task, folds, random), prior_weights(task))
    state = ScoringState.plain([choice.term() for choice in choices])
    state = replace(state, gain=shot_gain(task.counts))
    if is_one_shot(task):
        return Fitted(state)
    logits = np.concatenate([held_out_logits(choices, task, fold) for fold in folds])
    held_out = HeldOut.of(task, folds, logits)
    branches = grow_branches(task, folds, choices, held_out.logits, random)
    return Fitted(replace(state, branches=branches), held_out)
