"""Held-out scores for heads that are cheap enough to fit again for each fold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from manyway.arrays import Floats, Ints, blocks
from manyway.heads.calibration import Fitted, HeldOut
from manyway.heads.state import ScoringState, Term
from manyway.heads.task import Task, deal, draw_folds

# Some pictures at a time, with their logits when held out.
Trials = Iterator[tuple[Ints, Floats]]
Placing = Callable[[Sequence[Term], Task], ScoringState]


def fit_with_folds(
    fit: Callable[[Task], ScoringState],
    place: Placing,
    task: Task,
    distinct: Task,
    seed: int | None,
) -> Fitted:
    """Fit on all of ``task``, but hold out from ``distinct``, which has no bursts."""
    final, trials = fit(task), []

    def tried(state: ScoringState, fold: Ints) -> HeldOut:
        return HeldOut.of(
            state, state.parts(distinct.reader(fold)), distinct.labels[fold]
        )

    for fold in draw_folds(distinct, np.random.default_rng(seed)):
        state = fit(rest := distinct.apart_from(fold))
        trial = tried(state, fold)
        if state.learners != final.learners:
            # Familiarity must be on the scale of the terms that will be used.
            trial = replace(tried(place(final.terms, rest), fold), logits=trial.logits)
        trials.append(trial)
    return Fitted(final, HeldOut.join(trials) if trials else None)


def try_each(place: Placing, terms: Sequence[Term], task: Task) -> Trials:
    """Hold out every picture in turn from its class's mean."""
    for hand in deal(task, np.random.default_rng(0)):
        state = place(terms, task.apart_from(hand))
        for block in blocks(len(hand)):
            yield hand[block], state.root_logits(task.reader(hand[block]))
