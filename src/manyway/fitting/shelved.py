"""Enrolled pictures as a task, read from the shelf."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manyway.arrays import Floats, Ints
from manyway.fitting.views import views_of
from manyway.heads.source import View
from manyway.heads.task import Task
from manyway.images.augment import AUGMENTATIONS
from manyway.learners.spec import Learner
from manyway.store.contents import Picture, Place
from manyway.store.shelf import Shelf, features_kind


@dataclass(frozen=True)
class ShelfSource:
    """A feature source with one row for each of ``pictures``."""

    shelf: Shelf
    pictures: Sequence[Picture]
    views: Sequence[View] = ()

    def read(self, view: View, rows: Ints, augmentation: int = 0) -> Floats:
        if not len(rows):
            return np.zeros((0, view.width), np.float32)
        kind = features_kind(view.learner, augmentation)
        stored = [self.shelf[self.pictures[row].digest, kind] for row in rows.tolist()]
        return view.take(np.frombuffer(b"".join(stored), "<f2").reshape(len(rows), -1))

    def copies(self, view: View, rows: Ints) -> Ints:
        kind = features_kind(view.learner, AUGMENTATIONS)
        kept = [bool(self.shelf.get((self.pictures[row].digest, kind))) for row in rows]
        return np.array(kept, np.intp) * AUGMENTATIONS


def task_of(
    classes: Sequence[Sequence[Picture]],
    shelf: Shelf,
    learners: Sequence[Learner],
    taxonomy: Sequence[Place] = (),
) -> Task:
    """Row ``i`` is the ``i``-th picture, counting class by class."""
    pictures = [picture for each in classes for picture in each]
    labels = np.repeat(np.arange(len(classes)), [len(each) for each in classes])
    source = ShelfSource(shelf, pictures, views_of(learners))
    return Task(source, np.arange(len(labels)), labels, taxonomy)
