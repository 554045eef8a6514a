"""How a model did on labelled pictures: the figures that evaluation and audit share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from manyway.arrays import Bools, Floats, Ints
from manyway.store.contents import Contents, Picture
from manyway.store.shelf import THUMBNAIL, Shelf

BINS = 15


@dataclass(frozen=True, kw_only=True)
class Confusion:
    """Two classes, and how many pictures of either were taken for the other."""

    labels: tuple[Any, Any]
    mistakes: int
    # The cosine of their means.
    similarity: float


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """One entry a picture of an enrolled class. Classes are label indices."""

    contents: Contents
    pictures: Sequence[Picture]
    shelf: Shelf
    truth: Ints
    guess: Ints
    confidence: Floats

    @property
    def right(self) -> Bools:
        return self.truth == self.guess

    def thumbnail(self, picture: Picture) -> bytes:
        return self.shelf[picture.digest, THUMBNAIL]

    def confusions(self, also: Sequence[tuple[int, int]] = ()) -> list[Confusion]:
        """Pairs with mistakes, and those in ``also``; most mistakes first."""
        wrong = np.sort(np.column_stack([self.truth, self.guess])[~self.right])
        counts = Counter(map(tuple, wrong.tolist()))
        counts.update(dict.fromkeys((tuple(sorted(pair)) for pair in also), 0))
        state = self.contents.state
        found = [
            Confusion(
                labels=(self.contents.labels.item(a), self.contents.labels.item(b)),
                mistakes=count,
                similarity=state.resemblance(
                    [t.means[[a]] for t in state.terms], [b]
                ).item(),
            )
            for (a, b), count in counts.items()
        ]
        return sorted(found, key=lambda each: (-each.mistakes, -each.similarity))


def calibration_error(confidence: ArrayLike, right: ArrayLike) -> float:
    """The gap between confidence and accuracy, averaged over equal bins."""
    gaps = np.subtract(confidence, right, dtype=float)
    totals = np.histogram(np.asarray(confidence, float), BINS, (0, 1), weights=gaps)[0]
    return float(abs(totals).sum() / len(gaps))
