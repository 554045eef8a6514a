"""Choosing each view's shrinkage and weight, and which learners to silence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from manyway.arrays import Floats, Ints
from manyway.heads.fairness import shot_gain
from manyway.heads.metric import Metric, measure
from manyway.heads.source import View
from manyway.heads.state import Term, weighted_sum
from manyway.heads.task import Task
from manyway.heads.threads import one_thread_pool
from manyway.heads.weighing import against_rivals, prior_penalty, weigh
from manyway.progress import track
from manyway.selection.subsets import Subset, best_subset

SHRINKAGES = (0.05, 0.2, 0.5, 0.85)
# A view is judged against this many classes at most.
CONTEST = 1024
# The share by which a learner must cut the loss for each GFLOP that it costs: 3% for
# a ViT-S at 224 pixels.
PRICE = 0.003
# Added to each picture's loss, in nats: halving a loss that is next to nothing is not
# worth another learner.
_LOSS_FLOOR = 0.1
_ENOUGH_FOR_SHRINKAGE = 400
_ENOUGH_TO_DISMISS = 20
NEGLIGIBLE = 0.03


@dataclass(frozen=True)
class Choice:
    """A view with its settings."""

    metric: Metric
    shrinkage: float
    weight: float = 1.0

    def term(self, rank: int | None = None) -> Term:
        return self.metric.term(self.shrinkage, self.weight, rank)


@dataclass(frozen=True)
class Contest:
    """Folds, each with the classes that its pictures must choose among."""

    task: Task
    folds: Sequence[Ints]
    entrants: Sequence[Ints]

    @classmethod
    def draw(
        cls, task: Task, folds: Sequence[Ints], random: np.random.Generator
    ) -> Contest:
        entrants = []
        for fold in folds:
            turn = random.random(task.classes)
            turn[task.labels[fold]] = -1
            entrants.append(np.sort(np.argsort(turn)[:CONTEST]))
        return cls(task, folds, entrants)

    @property
    def truth(self) -> Ints:
        """Each held-out picture's column."""
        return np.concatenate(
            [
                np.searchsorted(classes, self.task.labels[fold])
                for fold, classes in zip(self.folds, self.entrants, strict=True)
            ]
        )

    def rounds(self) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Each fold with its entrants and their gains."""
        for fold, classes in zip(self.folds, self.entrants, strict=True):
            yield fold, classes, shot_gain(self.task.without(fold))[classes]

    def audition(self, view: View) -> tuple[Choice, Floats]:
        """A view at its best shrinkage, and its held-out scores."""
        metric = measure(self.task, view)
        shrinkages: Sequence[float] = SHRINKAGES
        scores = np.empty((len(SHRINKAGES), 0, len(self.entrants[0])), np.float32)
        for fold, classes, gain in self.rounds():
            cosines = list(metric.held_out(self.task, fold, classes, shrinkages))
            scores = np.concatenate([scores, np.stack(cosines) * gain], axis=1)
            enough = scores.shape[1] >= _ENOUGH_FOR_SHRINKAGE or fold is self.folds[-1]
            if len(shrinkages) > 1 and enough:
                best = _best_alone(scores, self.truth[: scores.shape[1]])
                shrinkages, scores = [shrinkages[best]], scores[best : best + 1]
        return Choice(metric, shrinkages[0]), scores[0]


@one_thread_pool()
def choose(contest: Contest, prior: Floats, price: float = PRICE) -> list[Choice]:
    """Weigh the views of those learners that earn their cost."""
    views = contest.task.source.views
    auditions = [
        contest.audition(view) for view in track(views, "Choosing", len(views))
    ]
    scores = against_rivals([each for _, each in auditions], contest.truth)
    penalty = prior_penalty(
        prior * [not _is_blind(each, contest.truth) for _, each in auditions]
    )
    costs = {view.learner: view.cost for view in views}
    names = list(costs)

    def members(subset: Subset) -> Ints:
        return np.flatnonzero([names.index(view.learner) in subset for view in views])

    def priced_loss(subset: Subset) -> float:
        kept = members(subset)
        loss = weigh(scores[kept], penalty[np.ix_(kept, kept)])[1]
        loss += _LOSS_FLOOR * scores.shape[1]
        return loss * (1 + price * sum(costs[names[index]] for index in subset))

    kept = members(best_subset(len(names), priced_loss, exact_up_to=4))
    weights = sparse_weights(scores, penalty, kept)
    return [
        replace(choice, weight=float(weight))
        for (choice, _), weight in zip(auditions, weights, strict=True)
        if weight > 0
    ]


def sparse_weights(scores: Floats, penalty: Floats, kept: Ints) -> Floats:
    """A weight for each candidate; zero outside ``kept``, or if negligible."""
    first = weigh(scores[kept], penalty[np.ix_(kept, kept)])[0]
    kept = kept[first >= min(NEGLIGIBLE * first.sum(), first.max())]
    weights = np.zeros(len(scores))
    weights[kept] = weigh(scores[kept], penalty[np.ix_(kept, kept)])[0]
    if not weights.any():
        # Nothing predicts the labels. Something must still answer, without confidence.
        weights[kept[0]] = 0.01
    return weights


def held_out_parts(
    choices: Sequence[Choice], task: Task, fold: Ints
) -> Iterator[Floats]:
    """Each choice's cosines of a fold's pictures to every class."""
    classes = np.arange(task.classes)
    for choice in choices:
        yield from choice.metric.held_out(task, fold, classes, [choice.shrinkage])


def held_out_logits(choices: Sequence[Choice], task: Task, fold: Ints) -> Floats:
    total = weighted_sum(choices, held_out_parts(choices, task, fold))
    return total * shot_gain(task.without(fold))


def _is_blind(scores: Floats, truth: Ints) -> bool:
    """Whether enough pictures show that a view does no better than chance."""
    leads = scores[np.arange(len(truth)), truth] - scores.mean(axis=1)
    margin = 2 * leads.std() / len(leads) ** 0.5
    return len(leads) >= _ENOUGH_TO_DISMISS and bool(leads.mean() <= margin + 1e-6)


def _best_alone(scores: Floats, truth: Ints) -> int:
    penalty = prior_penalty(np.ones(1))
    losses = [
        weigh(each[None], penalty)[1] for each in against_rivals(list(scores), truth)
    ]
    return int(np.argmin(losses))
