"""Held-out scores for heads that are cheap enough to fit again for each fold."""

from collections.abc import Callable

import numpy as np

from manyway.heads.calibration import Fitted, HeldOut
from manyway.heads.state import ScoringState
from manyway.heads.task import Task, draw_folds


def fit_with_folds(
    fit: Callable[[Task], ScoringState], task: Task, seed: int | None
) -> Fitted:
    folds = draw_folds(task, np.random.default_rng(seed))
    if not folds:
        return Fitted(fit(task))
    everything = np.arange(len(task.labels))
    logits = np.concatenate(
        [
            fit(task.subset(np.delete(everything, fold))).root_logits(task.reader(fold))
            for fold in folds
        ]
    )
    return Fitted(fit(task), HeldOut.of(task, folds, logits))
