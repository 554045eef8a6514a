"""What a head reads: views of features, fetched only when asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Protocol

import numpy as np

from manyway.arrays import Floats, Ints, lengths


@dataclass(frozen=True, kw_only=True)
class View:
    """Column ranges of one learner's features, judged together under one metric."""

    learner: str
    name: str
    parts: tuple[tuple[int, int], ...]
    # What running the learner costs, in GFLOPs a picture.
    cost: float = field(default=0.0, compare=False)
    # The weight, relative to other views, before held-out pictures have spoken: one
    # for each of ``priors.CROWDINGS``.
    prior: tuple[float, ...] = field(default=(1, 1, 1, 1), compare=False)

    @property
    def width(self) -> int:
        return sum(stop - start for start, stop in self.parts)

    def take(self, features: Floats, rows: Ints | slice = slice(None)) -> Floats:
        """A copy of this view's columns, in float32 or better."""
        columns = [features[rows, start:stop] for start, stop in self.parts]
        return np.concatenate(
            columns, axis=1, dtype=np.promote_types(features.dtype, "f")
        )

    def balance(self, taken: Floats) -> Floats:
        """Give each part the same length, and the whole length one, in place."""
        stops = list(accumulate(stop - start for start, stop in self.parts))
        for part in np.split(taken, stops[:-1], axis=1):
            part /= lengths(part)[:, None] * len(self.parts) ** 0.5
        return taken


class FeatureSource(Protocol):
    @property
    def views(self) -> Sequence[View]:
        """The first is the one that single-view heads use."""

    def copies(self, view: View, rows: Ints) -> Ints:
        """How many augmented copies of each of these pictures can be read."""

    def read(self, view: View, rows: Ints, augmentation: int = 0) -> Floats:
        """A new float32 array of shape (len(rows), view.width)."""


@dataclass(frozen=True)
class ArraySource:
    """Features that are already in memory, by learner."""

    features: Mapping[str, Floats]
    views: Sequence[View]

    def copies(self, view: View, rows: Ints) -> Ints:
        return np.zeros_like(rows)

    def read(self, view: View, rows: Ints, augmentation: int = 0) -> Floats:
        return view.take(self.features[view.learner], rows).astype("f", copy=False)
