"""Support pictures embedded once, with their features spilled to disk."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from manyway.arrays import Floats, Ints
from manyway.fitting.embedding import embed
from manyway.fitting.views import views_of
from manyway.heads.source import View
from manyway.images.augment import AUGMENTATIONS
from manyway.images.labelled import printable
from manyway.images.pictures import Source, path_of
from manyway.learners.extractor import Extractor
from manyway.learners.spec import Learner
from manyway.progress import track
from manyway.store.contents import Support, SupportPicture


class Enrolment:
    """A feature source with one row for each of ``sources``, readable or not."""

    augmentations = AUGMENTATIONS

    def __init__(
        self,
        sources: Sequence[Source],
        learners: Sequence[Learner],
        extractor: Extractor,
        description: str = "Embedding",
    ) -> None:
        self.sources, self.learners, self._extractor = sources, learners, extractor
        self.views = views_of(learners)
        self.digests: list[bytes] = []
        self.thumbnails: list[bytes] = []
        self.errors: dict[int, str] = {}
        self._copies: dict[tuple[int, int], dict[int, Floats]] = {}
        self._positions = {each.spec.name: at for at, each in enumerate(learners)}
        self.features = self._embed(description)

    def read(self, view: View, rows: Ints, augmentation: int = 0) -> Floats:
        learner = self._positions[view.learner]
        if augmentation == 0:
            return view.take(self.features[learner], rows)
        return view.take(self._augmented(learner, rows.tolist(), augmentation))

    def usable(self, labels: Ints) -> Ints:
        """The rows that were read, less repeats of a picture within its class."""
        firsts: dict[tuple[bytes, int], int] = {}
        for row, key in enumerate(zip(self.digests, labels.tolist(), strict=True)):
            if row not in self.errors:
                firsts.setdefault(key, row)
        return np.fromiter(firsts.values(), np.intp)

    def support(self, rows: Ints, labels: Ints) -> Support:
        """What a model keeps of these rows, with no hold on the pictures."""
        paths = [path_of(source) for source in self.sources]
        return _Enrolled(
            rows, labels, paths, self.digests, self.thumbnails, self.features
        )

    def _embed(self, description: str) -> list[Floats]:
        stream = self._extractor.stream(self.sources, self.learners, thumbnails=True)
        widths = [learner.spec.width for learner in self.learners]
        blank = [np.zeros(width, "<f2") for width in widths]
        with ExitStack() as stack:
            files = [stack.enter_context(tempfile.TemporaryFile()) for _ in widths]
            for row, each in enumerate(track(stream, description, len(self.sources))):
                self.digests.append(each.digest)
                self.thumbnails.append(each.thumbnail)
                if each.error:
                    self.errors[row] = each.error
                for file, features in zip(files, each.features or blank, strict=True):
                    file.write(features.tobytes())
            return [
                np.memmap(file, "<f2", "r", shape=(len(self.sources), width))
                for file, width in zip(files, widths, strict=True)
            ]

    def _augmented(self, learner: int, rows: list[int], augmentation: int) -> Floats:
        copies = self._copies.setdefault((learner, augmentation), {})
        if missing := [row for row in rows if row not in copies]:
            features = embed(
                [self.sources[row] for row in missing],
                [self.learners[learner]],
                self._extractor,
                augmentation=augmentation,
            )
            copies.update(zip(missing, features, strict=True))
        return np.stack([copies[row] for row in rows])


@dataclass(frozen=True)
class _Enrolled(Support):
    rows: Ints
    labels: Ints
    paths: Sequence[str | None]
    digests: Sequence[bytes]
    thumbnails: Sequence[bytes]
    features: Sequence[Floats]

    def __iter__(self) -> Iterator[SupportPicture]:
        for row, label in zip(self.rows.tolist(), self.labels.tolist(), strict=True):
            path = self.paths[row]
            yield SupportPicture(
                label,
                path and printable(path),
                self.digests[row],
                self.thumbnails[row],
                [np.asarray(each[row]) for each in self.features],
            )
