"""Which pictures are nearly the same picture: burst shots, crops and copies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from manyway.arrays import Floats, Ints, blocks, group_sums
from manyway.heads.source import FeatureSource, View
from manyway.heads.task import Task

# A squared distance, where two unrelated pictures are about 1 apart. A shift of a
# twentieth of the frame gives 0.05 to 0.1.
BURST = 0.13
# In a task of several domains, all of one domain's pictures are that close. So a pair
# must also be this much closer than its nearer neighbours of other classes.
_LOCAL_SHARE = 0.3
_NEIGHBOUR = 2
_SAMPLE = 1024
_SKETCH_WIDTH = 128


@dataclass(frozen=True)
class Likeness:
    """A task's pictures, sketched in few dimensions with every view counting alike."""

    labels: Ints
    sketch: Floats
    # Each picture's squared distance to pictures of other classes.
    room: Floats

    @classmethod
    def of(cls, task: Task) -> Likeness:
        random, count = np.random.default_rng(0), len(task.labels)
        sketch = np.zeros((count, _SKETCH_WIDTH), np.float32)
        for view in task.source.views:
            # Random axes keep distances, and those of different views just add.
            axes = random.random((view.width, _SKETCH_WIDTH), np.float32) - 0.5
            part = np.concatenate([task.read(view, b) @ axes for b in blocks(count)])
            part -= part.mean(axis=0)
            sketch += part / max(float(part.std()), 1e-6)
        sketch /= (2 * _SKETCH_WIDTH * len(task.source.views)) ** 0.5
        sample = random.permutation(count)[:_SAMPLE]
        room = np.empty(count, np.float32)
        for block in blocks(count):
            distances = _distances(sketch[block], sketch[sample])
            distances[task.labels[block, None] == task.labels[sample]] = np.inf
            rank = min(_NEIGHBOUR, len(sample) - 1)
            room[block] = np.partition(distances, rank)[:, rank]
        return cls(task.labels, sketch, room)

    def pairs(self, pictures: Ints, limit: float) -> Iterator[tuple[int, int, float]]:
        """Near pairs among these pictures, in order, with their distance."""
        sketch = self.sketch[pictures]
        for block in blocks(len(pictures), 256):
            distances = _distances(sketch[block], sketch[block.start :])
            rows, columns = np.nonzero(distances < limit)
            found = distances[rows, columns]
            first, second = (pictures[at + block.start] for at in (rows, columns))
            room = np.minimum(self.room[first], self.room[second])
            near = (rows < columns) & (found < _LOCAL_SHARE * room)
            yield from zip(
                *(a[near].tolist() for a in (first, second, found)), strict=True
            )

    def pairs_within_classes(self) -> Iterator[tuple[int, int, float]]:
        order = np.argsort(self.labels, kind="stable")
        for pictures in np.split(order, np.cumsum(np.bincount(self.labels))[:-1]):
            yield from self.pairs(pictures, BURST)

    def bursts(self) -> Ints:
        """For each picture, the first in its class that it nearly repeats."""
        leaders = list(range(len(self.labels)))
        for first, second, _ in self.pairs_within_classes():
            if leaders[second] == second:
                # No long chains: a video of a turning object is many pictures.
                step = self.sketch[leaders[first]] - self.sketch[second]
                if step @ step < 2 * BURST:
                    leaders[second] = leaders[first]
        return np.array(leaders)


def merge_bursts(task: Task, leaders: Ints) -> Task:
    """The task with each burst averaged into one picture.

    Left apart, a held-out picture would be recognised by its twin.
    """
    firsts, groups = np.unique(leaders, return_inverse=True)
    if len(firsts) == len(leaders):
        return task
    members = task.rows[np.argsort(groups, kind="stable")]
    source = _Averaged(task.source, members, np.r_[0, np.cumsum(np.bincount(groups))])
    rows = np.arange(len(firsts))
    taught = None if task.taught is None else np.bincount(groups, task.taught) > 0
    return replace(
        task, source=source, rows=rows, labels=task.labels[firsts], taught=taught
    )


@dataclass(frozen=True)
class _Averaged:
    """Row ``i`` is the mean of ``members[starts[i] : starts[i + 1]]``."""

    source: FeatureSource
    members: Ints
    starts: Ints

    @property
    def views(self) -> Sequence[View]:
        return self.source.views

    def copies(self, view: View, rows: Ints) -> Ints:
        return self.source.copies(view, self.members[self.starts[rows]])

    def read(self, view: View, rows: Ints, augmentation: int = 0) -> Floats:
        starts = self.starts[rows]
        features = self.source.read(view, self.members[starts], augmentation)
        sizes = self.starts[rows + 1] - starts
        if not augmentation and len(bursts := np.flatnonzero(sizes > 1)):
            spans = [np.arange(starts[at], starts[at] + sizes[at]) for at in bursts]
            every = self.source.read(view, self.members[np.concatenate(spans)])
            groups = np.repeat(np.arange(len(bursts)), sizes[bursts])
            features[bursts] = (
                group_sums(every, groups, len(bursts)) / sizes[bursts, None]
            )
        return features


def _distances(first: Floats, second: Floats) -> Floats:
    distances = (-2 * first) @ second.T
    distances += np.square(first).sum(axis=1)[:, None]
    distances += np.square(second).sum(axis=1)
    return distances
