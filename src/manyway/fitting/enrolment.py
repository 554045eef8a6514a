"""Pictures embedded once, with their features spilled to disk."""

import errno
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

import numpy as np

from manyway.arrays import Floats, Ints
from manyway.errors import ManywayError, leave_out, stop_if_strict
from manyway.fitting.embedding import embed
from manyway.fitting.views import views_of
from manyway.heads.source import View
from manyway.images.augment import AUGMENTATIONS
from manyway.images.labelled import printable
from manyway.images.pictures import Source, describe, path_of
from manyway.learners.extractor import Extractor
from manyway.learners.spec import Learner
from manyway.progress import track
from manyway.store.contents import Picture
from manyway.store.shelf import THUMBNAIL, Key, Shelf, features_kind


@dataclass
class _Spill:
    """A shelf's layer, with no hold on the pictures themselves."""

    rows: dict[bytes, int] = field(default_factory=dict)
    features: dict[str, Floats] = field(default_factory=dict)
    # Thumbnails, and the features of augmented copies.
    small: dict[Key, bytes] = field(default_factory=dict)

    def get(self, key: Key, /) -> bytes | None:
        digest, kind = key
        if kind in self.features and digest in self.rows:
            return self.features[kind][self.rows[digest]].tobytes()
        return self.small.get(key)


class Enrolment:
    """A feature source with one row for each of ``sources``, readable or not."""

    def __init__(
        self,
        sources: Sequence[Source],
        learners: Sequence[Learner],
        extractor: Extractor,
        description: str = "Embedding",
    ) -> None:
        self.sources, self.learners, self.extractor = sources, learners, extractor
        self.views = views_of(learners)
        self.digests: list[bytes] = []
        self.errors: dict[int, str] = {}
        self._spill = _Spill()
        self.shelf = Shelf(self._spill)
        try:
            self._embed(description)
        except OSError as error:
            if error.errno not in {errno.ENOSPC, errno.EFBIG}:
                raise
            raise ManywayError(
                f"{tempfile.gettempdir()}: no room for the features. Free some, or set "
                "TMPDIR to another folder."
            ) from error

    def again(self, learners: Sequence[Learner]) -> Enrolment:
        """The same pictures, with other learners."""
        again = Enrolment(self.sources, learners, self.extractor)
        if again.digests != self.digests:
            raise ManywayError("some pictures changed meanwhile. Fit again.")
        return again

    def read(self, view: View, rows: Ints, augmentation: int = 0) -> Floats:
        kind = features_kind(view.learner, augmentation)
        if augmentation == 0:
            return view.take(self._spill.features[kind], rows)
        self.embed_copies(view.learner, rows.tolist())
        copies = [self.shelf[self.digests[row], kind] for row in rows]
        return view.take(np.stack([np.frombuffer(each, "<f2") for each in copies]))

    def features(self, rows: Ints) -> dict[str, Floats]:
        """Whole rows, by learner."""
        names = [learner.spec.name for learner in self.learners]
        return {name: self._spill.features[features_kind(name)][rows] for name in names}

    def copies(self, view: View, rows: Ints) -> Ints:
        return np.full(len(rows), AUGMENTATIONS)

    def embed_copies(self, name: str, rows: Sequence[int]) -> None:
        learners = [each for each in self.learners if each.spec.name == name]
        for copy in range(1, AUGMENTATIONS + 1):
            keys = {(self.digests[row], features_kind(name, copy)): row for row in rows}
            if missing := [key for key in keys if key not in self._spill.small]:
                sources = [self.sources[keys[key]] for key in missing]
                features, _ = embed(sources, learners, self.extractor, "<f2", copy)
                self._spill.small.update(
                    zip(missing, map(bytes, features), strict=True)
                )

    def usable(self, labels: Ints) -> Ints:
        """The rows that were read, less repeats of a picture within its class."""
        firsts: dict[tuple[bytes, int], int] = {}
        for row, key in enumerate(zip(self.digests, labels.tolist(), strict=True)):
            if row not in self.errors:
                firsts.setdefault(key, row)
        return np.fromiter(firsts.values(), np.intp)

    def picture(self, row: int) -> Picture:
        return picture_of(self.sources[row], self.digests[row])

    def report_faults(self, none_is_error: bool = True) -> None:
        """Name each picture that could not be read."""
        faults = [
            f"{describe(self.sources[row], row)}: {error}"
            for row, error in self.errors.items()
        ]
        if none_is_error and faults and len(faults) == len(self.sources):
            raise ManywayError(f"no picture could be read. {faults[0]}")
        for fault in faults:
            leave_out(fault)

    def _embed(self, description: str) -> None:
        if not self.sources:
            return
        stream = self.extractor.stream(self.sources, self.learners, thumbnails=True)
        specs = [learner.spec for learner in self.learners]
        blank = [np.zeros(spec.width, "<f2") for spec in specs]
        with ExitStack() as stack:
            files = [stack.enter_context(tempfile.TemporaryFile()) for _ in specs]
            # Closed here, so that they have had their say before any error is shown.
            stack.enter_context(closing(stream))
            tracked = closing(track(stream, description, len(self.sources)))
            for row, each in enumerate(stack.enter_context(tracked)):
                self.digests.append(each.digest)
                if each.error:
                    self.errors[row] = each.error
                    stop_if_strict(f"{describe(self.sources[row], row)}: {each.error}")
                else:
                    self._spill.rows[each.digest] = row
                    self._spill.small[each.digest, THUMBNAIL] = each.thumbnail
                for file, features in zip(files, each.features or blank, strict=True):
                    file.write(features.tobytes())
            for file, spec in zip(files, specs, strict=True):
                self._spill.features[features_kind(spec.name)] = np.asarray(
                    np.memmap(file, "<f2", "r", shape=(len(self.sources), spec.width))
                )


def picture_of(source: Source, digest: bytes) -> Picture:
    path = path_of(source)
    return Picture(digest, path and printable(path))
