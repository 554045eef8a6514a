"""One picture a class: nothing to hold out, and variation known only from copies."""

import numpy as np

from manyway.arrays import Ints
from manyway.heads.metric import Metric, decompose, scatter_rows
from manyway.heads.priors import at_crowding, crowding, prior_weights
from manyway.heads.selection import NEGLIGIBLE, Choice
from manyway.heads.source import View
from manyway.heads.task import Task

# Copies vary less, and otherwise, than real pictures do. They are trusted only as
# far as the task is crowded: see ``priors``.
SHRINKAGES = (1.0, 0.35, 0.3, 0.2)
# The logit scale, as no held-out picture can set it. A view that is not trusted takes
# its share away with it: where views disagree, the answers are less sure.
TOTAL_WEIGHTS = (15, 17, 19, 22)
# More copies than these classes give do not improve the metric enough to pay for.
SAMPLE_CLASSES = 512
_FULL_BACKING = 0.3


def is_one_shot(task: Task) -> bool:
    return too_few_repeat(task.counts) or not task.spare.any()


def too_few_repeat(shots: Ints) -> bool:
    """Whether too few classes have a second picture to speak for the rest."""
    return bool(np.sum(shots > 1) < min(len(shots) / 4, 50))


def choose_without_held_out(task: Task, random: np.random.Generator) -> list[Choice]:
    order = random.permutation(task.firsts)
    level = crowding(task)
    weights = prior_weights(task)
    trusted = weights.sum()
    # Where no view agrees with the leading one, it sees what warping cannot imitate.
    backing = weights[1:].sum() / (1 - weights[0]) if weights[0] < 1 else 1
    least = at_crowding(level, SHRINKAGES)
    shrinkage = float(np.interp(backing, (0, _FULL_BACKING), (1, least)))
    weights[weights < min(NEGLIGIBLE * trusted, weights.max())] = 0
    weights *= at_crowding(level, TOTAL_WEIGHTS) * trusted / weights.sum()
    candidates = order if shrinkage < 1 else order[:0]
    return [
        Choice(_metric_of_copies(task, view, candidates), shrinkage, float(weight))
        for view, weight in zip(task.source.views, weights, strict=True)
        if weight > 0
    ]


def _metric_of_copies(task: Task, view: View, candidates: Ints) -> Metric:
    """Means from the real pictures; scatter from some of those and their copies."""
    available = task.source.copies(view, task.rows[candidates])
    count = available.max(initial=0)
    sample = np.sort(candidates[available == count][:SAMPLE_CLASSES])
    rows = np.zeros((0, view.width), np.float32)
    if count:
        looks = np.stack([task.read(view, sample, at) for at in range(count + 1)])
        residuals = (looks[1:] - looks.mean(axis=0)).reshape(-1, view.width)
        groups = np.tile(np.arange(len(sample)), count)
        rows = scatter_rows(residuals, groups, np.ones(len(sample), int))
    means = task.class_means(lambda block: task.read(view, block))
    return Metric(view, means, *decompose([rows], *rows.shape))
