"""The tuning step of a fit: which pictures teach the backbone, and what is kept."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from manyway.arrays import Bools, Floats, Ints, sure_gain
from manyway.fitting.enrolment import Enrolment
from manyway.fitting.methods import Method
from manyway.heads.calibration import held_out_losses
from manyway.heads.likeness import Likeness, merge_bursts
from manyway.heads.one_shot import is_one_shot
from manyway.heads.state import ScoringState
from manyway.heads.task import ENOUGH_HELD_OUT, FOLDS, Task, deal
from manyway.learners.building import no_larger_than
from manyway.learners.spec import Learner
from manyway.training.settings import Tuning
from manyway.training.trainee import can_cut
from manyway.training.tuning import Tuned, fine_tune

SUFFIX = "-tuned"
# Fewer held-out pictures cannot say when to stop, and are better spent on teaching.
_FEWEST_HELD_OUT = 20
# Holding out a fifth would cost a published method about two points.
_TENTHS = 10
# A mean held-out loss, in nats, that leaves too little to gain.
_SOLVED = 0.1
# Standard errors by which the held-out loss must fall.
_CLEAR_GAIN = 2
# These bound the time that a preset's tuning takes, however large the task.
MOST_TAUGHT, _FEWEST_CLASSES, _TUNED_SIZE = 2500, 10, 112


class Outcome(NamedTuple):
    """The task to fit the head on, with what happened in words."""

    enrolment: Enrolment
    task: Task
    note: str
    linear: tuple[Floats, Floats] | None = None


def hold_out(task: Task, settings: Tuning, seed: int | None) -> Bools:
    """What a published method stops by. The literal loops hold out nothing."""
    if settings.is_quick and task.spare.any():
        return _one_in(_TENTHS, task, Likeness.of(task).bursts(), seed)
    return np.zeros(len(task.labels), bool)


def _one_in(hands: int, task: Task, leaders: Ints, seed: int | None) -> Bools:
    """One picture in ``hands``, in whole bursts; none, if that would be too few."""
    random = np.random.default_rng(seed)
    dealt = deal(merge_bursts(task, leaders), random, hands)
    if not dealt or len(dealt[0]) < _FEWEST_HELD_OUT:
        return np.zeros(len(task.labels), bool)
    chosen = random.permutation(dealt[0])[:ENOUGH_HELD_OUT]
    return np.isin(leaders, np.unique(leaders)[chosen])


def tune_on(
    enrolment: Enrolment,
    task: Task,
    learner: Learner,
    held: Bools,
    settings: Tuning,
    seed: int | None,
) -> Tuned:
    sources = [enrolment.sources[row] for row in task.rows]
    engine = enrolment.extractor.choice
    return fine_tune(learner, sources, task.labels, held, settings, engine, seed or 0)


def tune(
    enrolment: Enrolment,
    task: Task,
    method: Method,
    settings: Tuning,
    seed: int | None,
    learner: Learner | None,
    taught_before: Bools | None = None,
) -> Outcome:
    """``taught_before`` marks what an earlier fit's tuned learner has already seen."""
    if any(each.spec.backbone.endswith(SUFFIX) for each in enrolment.learners):
        task = replace(task, taught=taught_before)
    if method.tuning:
        return _always(enrolment, task, settings, seed)
    return _if_it_helps(enrolment, task, method, settings, seed, learner)


def _always(
    enrolment: Enrolment, task: Task, settings: Tuning, seed: int | None
) -> Outcome:
    """A published method: its one learner gives way to the tuned one."""
    held = hold_out(task, settings, seed)
    tuned = tune_on(enrolment, task, enrolment.learners[0], held, settings, seed)
    again = enrolment.again([tuned.trainee.as_learner(SUFFIX)])
    task = replace(task, source=again, taught=~held)
    return Outcome(again, task, tuned.report(), tuned.linear)


def _if_it_helps(
    enrolment: Enrolment,
    task: Task,
    method: Method,
    settings: Tuning,
    seed: int | None,
    learner: Learner | None,
) -> Outcome:
    """The tuned learner joins the pool if held-out pictures gain clearly by it."""

    def unchanged(reason: str) -> Outcome:
        return Outcome(enrolment, task, f"not fine-tuned: {reason}")

    def trial(candidate: Task) -> tuple[ScoringState, Floats]:
        fitted = method.head(candidate, merge_bursts(candidate, leaders), seed or 0)
        return fitted.state, held_out_losses(fitted)

    # Found once, so that both trials hold out the same pictures.
    leaders = Likeness.of(task).bursts()
    # The head is chosen by these pictures too, so it needs more of them.
    held, sampled = _one_in(FOLDS, task, leaders, seed), _some_classes(task, seed)
    taught = sampled if task.taught is None else sampled | task.taught
    guarded = replace(task, taught=taught & ~held)
    if is_one_shot(merge_bursts(guarded, leaders)):
        return unchanged("too few pictures can be held out to judge it by")
    before = trial(guarded)[1]
    if before.mean() < _SOLVED:
        return unchanged("held-out pictures leave too little to gain")
    if not learner:
        return unchanged("no learner is a timm ViT or ResNet")
    lesson = task.subset(np.flatnonzero(sampled))
    tuned = tune_on(enrolment, lesson, learner, held[sampled], settings, seed)
    if not tuned.history.scores or tuned.history.best[0]:
        newcomer = tuned.trainee.as_learner(SUFFIX)
        others = [e for e in enrolment.learners if e.spec.name != newcomer.spec.name]
        again = enrolment.again([*others, newcomer])
        guarded = replace(guarded, source=again)
        state, after = trial(guarded)
        gain = sure_gain(before, after, _CLEAR_GAIN)
        if newcomer.spec.name in state.learners and gain > 0:
            return Outcome(again, guarded, tuned.report())
    return unchanged("held-out pictures showed no clear gain")


def learner_to_tune(pool: Sequence[Learner]) -> Learner | None:
    """The cheapest that can be cut, at a small size.

    Tuning pays on pictures unlike those of pretraining, where size counts for little.
    """
    cheapest = next(filter(can_cut, sorted(pool, key=lambda e: e.spec.cost)), None)
    return cheapest and no_larger_than(cheapest, _TUNED_SIZE)


def _some_classes(task: Task, seed: int | None) -> Bools:
    """The pictures of random classes. What these teach carries over to the others."""
    order = np.random.default_rng(seed).permutation(task.classes)
    count = np.sum(task.counts[order].cumsum() <= MOST_TAUGHT)
    return np.isin(task.labels, order[: max(count, _FEWEST_CLASSES)])
