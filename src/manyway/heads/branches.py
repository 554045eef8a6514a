"""The hierarchy step: a metric and a selection of its own for each large branch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from manyway.arrays import Floats, Ints
from manyway.heads.metric import decompose
from manyway.heads.selection import Choice, Contest, held_out_logits, sparse_weights
from manyway.heads.source import View
from manyway.heads.state import Branch, share_out
from manyway.heads.task import Task
from manyway.heads.weighing import against_rivals, losses_and_shares, prior_penalty
from manyway.hierarchy import first_neighbour_levels, folder_levels
from manyway.progress import track

# Smaller branches hold too few pictures to improve on the root's metric.
SMALLEST_BRANCH = 30
MOST_BRANCHES = 32
BRANCH_RANK = 256
# A tree whose largest branches gain nothing is not worth going through.
_PATIENCE = 3
# A mean held-out loss, in nats, that leaves a branch too little to gain.
_SOLVED = 0.1
# Past this, branches choose only among the root's views, which takes a third as long.
_MANY_PICTURES = 20_000
_CLUSTERING_WIDTH = 128


@dataclass(frozen=True)
class _Grown:
    branch: Branch
    rows: Ints  # Among the held-out pictures.
    saving: float  # Held-out log-loss, in nats.
    logits: Floats


def grow_branches(
    task: Task,
    folds: Sequence[Ints],
    root: Sequence[Choice],
    logits: Floats,
    random: np.random.Generator,
) -> tuple[Branch, ...]:
    """The branches of the candidate tree that saves most held-out loss.

    ``logits`` are the root's for the folds' pictures, and are refined in place.
    """
    if task.classes < 3 * SMALLEST_BRANCH:
        return ()
    learners = {choice.metric.view.learner for choice in root}
    views = [view for view in task.source.views if view.learner in learners]
    if len(task.labels) > _MANY_PICTURES:
        views = [choice.metric.view for choice in root]
    scale = sum(choice.weight for choice in root)
    leading = max(root, key=lambda choice: choice.weight).metric.means
    trees = [
        clustered(leading, random),
        folder_levels(task.taxonomy),
    ]
    best: list[_Grown] = []
    for tree in trees:
        grown, failures = [], 0
        groups = _large_branches(tree, task.classes)
        for classes in track(groups, "Branching", len(groups)) if groups else ():
            if one := _grow(task, folds, classes, views, logits, scale, random):
                grown.append(one)
            elif (failures := failures + 1) == _PATIENCE and not grown:
                break
        best = max(best, grown, key=lambda each: sum(one.saving for one in each))
    for one in best:
        logits[np.ix_(one.rows, one.branch.classes)] = one.logits
    return tuple(one.branch for one in best)


def clustered(means: Floats, random: np.random.Generator) -> list[Ints]:
    """First-neighbour levels of class means, along their principal axes."""
    centre = means.mean(axis=0)
    sample = means[random.permutation(len(means))[:768]] - centre
    axes = decompose([sample], *sample.shape)[0][:, -_CLUSTERING_WIDTH:]
    return first_neighbour_levels(means @ axes - centre @ axes if axes.size else means)


def _large_branches(levels: Sequence[Ints], classes: int) -> list[Ints]:
    """Those of the finest level that has most classes in large ones, largest first."""
    smallest = max(SMALLEST_BRANCH, classes // MOST_BRANCHES)
    for clusters in levels:
        sizes = np.bincount(clusters)
        large = [each for each in np.argsort(-sizes) if sizes[each] >= smallest]
        if sizes[large].sum() >= 0.7 * classes:
            return [np.flatnonzero(clusters == each) for each in large]
    return []


def _grow(
    task: Task,
    folds: Sequence[Ints],
    classes: Ints,
    views: Sequence[View],
    logits: Floats,
    scale: float,
    random: np.random.Generator,
) -> _Grown | None:
    """Fit one branch; keep it only if its held-out pictures clearly gain."""
    inside = np.isin(task.labels, classes)
    pictures = np.flatnonzero(inside)
    rows = np.flatnonzero(inside[np.concatenate(folds)])
    if len(rows) < SMALLEST_BRANCH:
        return None
    root = logits[np.ix_(rows, classes)]
    truth = np.searchsorted(classes, task.labels[np.concatenate(folds)[rows]])
    before = losses_and_shares(root, truth)[0]
    if before.mean() < _SOLVED:
        return None
    local = task.subset(pictures)
    own_folds = [np.searchsorted(pictures, fold[inside[fold]]) for fold in folds]
    contest = Contest.draw(local, [fold for fold in own_folds if len(fold)], random)
    by_fold = np.split(root, np.cumsum([len(fold) for fold in contest.folds])[:-1])
    inherited = np.concatenate(
        [each[:, kept] for each, kept in zip(by_fold, contest.entrants, strict=True)]
    )
    auditions = [contest.audition(view) for view in views]
    candidates = [inherited / scale, *(scores for _, scores in auditions)]
    prior = np.array([1.0] + [0.0] * len(views))
    weights = sparse_weights(
        against_rivals(candidates, contest.truth),
        prior_penalty(prior),
        np.arange(len(candidates)),
    )
    choices = [
        replace(choice, weight=float(weight))
        for (choice, _), weight in zip(auditions, weights[1:], strict=True)
        if weight > 0
    ]
    if not choices:
        return None
    root_weight = float(weights[0] / scale)
    own = [held_out_logits(choices, local, fold) for fold in contest.folds]
    refined = share_out(root, root_weight, np.concatenate(own))
    savings = before - losses_and_shares(refined, truth)[0]
    # The weights were fitted to these same pictures, which flatters each by a little.
    saving = float(savings.sum()) - len(choices) / 2
    if saving <= 2 * savings.std() * len(savings) ** 0.5:
        return None
    terms = tuple(choice.term(BRANCH_RANK) for choice in choices)
    branch = Branch(classes=classes, terms=terms, root_weight=root_weight)
    return _Grown(branch, rows, saving, refined)
