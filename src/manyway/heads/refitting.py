"""Held-out scores for heads that are cheap enough to fit again for each fold."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from manyway.arrays import Floats, Ints, blocks
from manyway.heads.calibration import Fitted, HeldOut
from manyway.heads.state import ScoringState, Term
from manyway.heads.task import Task, deal, draw_folds

# Some pictures at a time, with their logits when held out.
Trials = Iterator[tuple[Ints, Floats]]
Placing = Callable[[Sequence[Term], Task], ScoringState]


def fit_with_folds(
    fit: Callable[[Task], ScoringState], task: Task, seed: int | None
) -> Fitted:
    trials = []
    for fold in draw_folds(task, np.random.default_rng(seed)):
        state = fit(task.apart_from(fold))
        parts = state.parts(task.reader(fold))
        trials.append(HeldOut.of(state, parts, task.labels[fold]))
    return Fitted(fit(task), HeldOut.join(trials) if trials else None)


def try_each(place: Placing, terms: Sequence[Term], task: Task) -> Trials:
    """Hold out every picture in turn from its class's mean."""
    for hand in deal(task, np.random.default_rng(0)):
        state = place(terms, task.apart_from(hand))
        for block in blocks(len(hand)):
            yield hand[block], state.root_logits(task.reader(hand[block]))
