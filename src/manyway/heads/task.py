"""Labelled rows of a feature source, and the folds that hold some of them out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from manyway.arrays import Bools, Floats, Ints, blocks, group_sums
from manyway.heads.source import FeatureSource, View

FOLDS = 5
# Selection needs a few thousand held-out pictures, however large the task.
FOLD_SIZE = 768
ENOUGH_HELD_OUT = 2000


@dataclass(frozen=True)
class Task:
    """``labels[i]``, counted from zero with no gaps, is the class of ``rows[i]``."""

    source: FeatureSource
    rows: Ints
    labels: Ints
    # The folders above each class, if the user has any.
    taxonomy: Sequence[Sequence[str]] = ()
    # The pictures that have given a backbone a gradient, if any have.
    taught: Bools | None = None

    @cached_property
    def spare(self) -> Bools:
        """Which pictures can be held out."""
        repeated = self.counts[self.labels] > 1
        return repeated if self.taught is None else repeated & ~self.taught

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.labels)

    @cached_property
    def firsts(self) -> Ints:
        """Each class's first picture."""
        return np.unique(self.labels, return_index=True)[1]

    @property
    def classes(self) -> int:
        return len(self.counts)

    def read(self, view: View, pictures: Ints | slice, augmentation: int = 0) -> Floats:
        """Balanced features of some of this task's pictures."""
        return view.balance(self.source.read(view, self.rows[pictures], augmentation))

    def reader(self, pictures: Ints | slice) -> Callable[[View], Floats]:
        """Reads these pictures' features as the learner gave them."""
        return lambda view: self.source.read(view, self.rows[pictures])

    def class_means(self, read: Callable[[slice], Floats]) -> Floats:
        """Average what ``read`` gives for each block of pictures: (classes, width)."""
        sums = np.zeros((self.classes, read(slice(1)).shape[1]), np.float32)
        for block in blocks(len(self.labels), 4096):
            classes, groups = np.unique(self.labels[block], return_inverse=True)
            sums[classes] += group_sums(read(block), groups, len(classes))
        sums /= self.counts[:, None]
        return sums

    def subset(self, pictures: Ints) -> Self:
        """The task of these pictures alone; its classes keep their order."""
        labels = np.unique(self.labels[pictures], return_inverse=True)[1]
        taught = None if self.taught is None else self.taught[pictures]
        return replace(
            self, rows=self.rows[pictures], labels=labels, taxonomy=(), taught=taught
        )

    def apart_from(self, fold: Ints) -> Self:
        return self.subset(np.delete(np.arange(len(self.labels)), fold))

    def without(self, fold: Ints) -> Ints:
        """Each class's count once the fold is held out."""
        return self.counts - np.bincount(self.labels[fold], minlength=self.classes)


def draw_folds(task: Task, random: np.random.Generator) -> list[Ints]:
    """Disjoint sets of pictures to hold out, each about a fifth of every class."""
    folds: list[Ints] = []
    for fifth in deal(task, random):
        if sum(map(len, folds)) < ENOUGH_HELD_OUT:
            folds.append(np.sort(random.permutation(fifth)[:FOLD_SIZE]))
    return folds


def deal(task: Task, random: np.random.Generator, hands: int = FOLDS) -> list[Ints]:
    """Share out the pictures that can be held out. No hand gets a whole class."""
    order = np.lexsort((random.random(len(task.labels)), task.labels))
    # Dealing round-robin spreads classes of two to four over all the hands.
    order = order[task.spare[order]]
    return [order[first::hands] for first in range(min(hands, len(order)))]
