"""Taking a batch of pictures through learners, with each decoded once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from manyway.arrays import Bools, Floats
from manyway.errors import LearnerError, PictureError
from manyway.images.augment import augmented
from manyway.images.decode import decode, detail_for, square_pixels
from manyway.images.pictures import Content
from manyway.images.thumbnails import thumbnail
from manyway.learners.engines import Engine
from manyway.learners.spec import PREPROCESSING, Learner

THUMBNAIL = f"thumbnail {PREPROCESSING}"
Resize = Callable[[int], NDArray[np.uint8]]


@dataclass(frozen=True)
class Early:
    """A learner to run first, and which rows of its features make the rest needless."""

    learner: str
    suffices: Callable[[Floats], Bools]


@dataclass(slots=True)
class Work:
    """A picture on its way through; ``values`` is keyed by kind of cache entry."""

    content: Content | None = None
    values: dict[str, bytes] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    error: str | None = None

    @property
    def size(self) -> int:
        """About the bytes that it holds."""
        data = self.content.data if self.content else b""
        return len(data) if isinstance(data, bytes) else 4 * data.width * data.height

    def row(self, kind: str, learner: Learner) -> Floats:
        """Zeros for a learner that was needless."""
        return np.frombuffer(
            self.values.get(kind) or bytes(2 * learner.spec.width), "<f2"
        )


@dataclass(frozen=True)
class Pass:
    """What is wanted of every picture. ``learners`` is keyed by kind of cache entry."""

    learners: Mapping[str, Learner]
    augmentation: int = 0
    thumbnails: bool = False
    early: Early | None = None

    @property
    def kinds(self) -> list[str]:
        return [*self.learners, *[THUMBNAIL] * self.thumbnails]

    def compute(
        self, batch: list[Work], engines: Mapping[str, Engine], alone: bool = False
    ) -> None:
        """Fill in what the batch is missing."""
        ready = []
        for work in batch:
            try:
                if work.content and work.missing:
                    ready.append((work, self._decoded(work, work.content)))
            except PictureError as error:
                work.error = str(error)
        first = self.early.learner if self.early else None
        for kind in sorted(
            self.learners, key=lambda k: self.learners[k].spec.name != first
        ):
            learner = self.learners[kind]
            if waiting := [each for each in ready if kind in each[0].missing]:
                pixels = np.stack([resize(learner.spec.size) for _, resize in waiting])
                features = engines[kind].run(pixels, alone)
                if not abs(features).max() <= np.finfo(np.float16).max:
                    raise LearnerError(
                        f"{learner.spec.name}: its features are not finite in float16."
                    )
                for (work, _), row in zip(waiting, features.astype("<f2"), strict=True):
                    work.values[kind] = row.tobytes()
            if ready and self.early and learner.spec.name == first:
                rows = np.stack([work.row(kind, learner) for work, _ in ready])
                for at in np.flatnonzero(self.early.suffices(rows)):
                    work = ready[at][0]
                    work.missing = [
                        each for each in work.missing if each in work.values
                    ]

    def _decoded(self, work: Work, content: Content) -> Resize:
        """Decode once a level of detail. The result resizes once a size."""
        sizes = [
            self.learners[k].spec.size if k != THUMBNAIL else 0 for k in work.missing
        ]
        images: dict[int, Image.Image] = {
            detail: augmented(
                decode(content.data, detail), self.augmentation, content.digest
            )
            for detail in set(map(detail_for, sizes))
        }
        if THUMBNAIL in work.missing:
            work.values[THUMBNAIL] = thumbnail(images[detail_for(0)])
        return cache(lambda size: square_pixels(images[detail_for(size)], size))
