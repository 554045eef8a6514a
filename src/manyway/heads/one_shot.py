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
# The logit scale, as no held-out picture can set it.
TOTAL_WEIGHTS = (17, 15, 18, 22)
# More copies than these classes give do not improve the metric enough to pay for.
SAMPLE_CLASSES = 512


def is_one_shot(task: Task) -> bool:
    """Whether too few classes have a second picture to speak for the rest."""
    return bool(np.sum(task.counts > 1) < min(task.classes / 4, 50))


def choose_without_held_out(task: Task, random: np.random.Generator) -> list[Choice]:
    sample = np.sort(random.permutation(task.firsts)[:SAMPLE_CLASSES])
    level = crowding(task)
    shrinkage = at_crowding(level, SHRINKAGES)
    copies = task.source.augmentations if shrinkage < 1 else 0
    weights = prior_weights(task)
    weights[weights < min(NEGLIGIBLE, weights.max())] = 0
    weights *= at_crowding(level, TOTAL_WEIGHTS) / weights.sum()
    return [
        Choice(_metric_of_copies(task, view, sample, copies), shrinkage, float(weight))
        for view, weight in zip(task.source.views, weights, strict=True)
        if weight > 0
    ]


def _metric_of_copies(task: Task, view: View, sample: Ints, count: int) -> Metric:
    """Means from the real pictures; scatter from those and their augmented copies."""
    copies = np.stack([task.read(view, sample, index) for index in range(count + 1)])
    residuals = (copies[1:] - copies.mean(axis=0)).reshape(-1, view.width)
    groups = np.tile(np.arange(len(sample)), count)
    rows = scatter_rows(residuals, groups, np.ones(len(sample), int))
    means = task.class_means(lambda block: task.read(view, block))
    return Metric(view, means, *decompose([rows], *rows.shape))
