"""Pictures to features, in order, with decoding overlapped and results cached."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from manyway.arrays import Floats
from manyway.errors import LearnerError, PictureError
from manyway.images.augment import augmented
from manyway.images.decode import decode, detail_for, square_pixels
from manyway.images.pictures import Content, Source, read
from manyway.images.thumbnails import thumbnail
from manyway.learners.embedding_cache import EmbeddingCache, entry_key
from manyway.learners.engines import Engine, choose_runtime
from manyway.learners.feature_file import FeatureFile
from manyway.learners.spec import PREPROCESSING, Learner
from manyway.threads import thread_count
from manyway.workers import ALONE, Workers

_THUMBNAIL = f"thumbnail {PREPROCESSING}"


@dataclass(frozen=True, slots=True)
class Embedded:
    """One picture's float16 row from each learner, or why it has none."""

    digest: bytes = b""
    features: Sequence[Floats] = ()
    thumbnail: bytes = b""
    error: str | None = None


@dataclass(slots=True)
class _Work:
    """A picture on its way through; ``values`` is keyed by kind of cache entry."""

    content: Content | None = None
    values: dict[str, bytes] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    error: str | None = None


class Extractor:
    """Runs learners, opening each one's engine only when the cache falls short.

    ``given`` has features that need not be computed. They never enter the cache.
    """

    def __init__(
        self,
        engine: str = "auto",
        workers: Workers = ALONE,
        given: FeatureFile | None = None,
    ) -> None:
        self.choice, self.workers, self._given = engine, workers, given
        self.runtime = choose_runtime(engine)
        self._engines: dict[str, Engine] = {}
        self._opening = threading.Lock()

    def __reduce__(self) -> tuple[type["Extractor"], tuple[str]]:
        return Extractor, (self.choice,)

    def keep_only(self, learners: Iterable[Learner]) -> None:
        """Free the memory of every other learner's engine."""
        keys = {learner.key for learner in learners}
        self._engines = {key: self._engines[key] for key in keys & set(self._engines)}

    def stream(
        self,
        sources: Iterable[Source],
        learners: Sequence[Learner],
        *,
        augmentation: int = 0,
        thumbnails: bool = False,
    ) -> Generator[Embedded]:
        """Yield one result a source, in order, holding only a few at a time.

        Workers share the pictures, and each gets every result. Augmented copies are
        not shared, since only one worker's episode asks for them.
        """
        work = partial(self._stream, learners, augmentation, thumbnails)
        if self.workers.connected and not augmentation:
            return self.workers.share(list(sources), work)
        return work(sources)

    def _stream(
        self,
        learners: Sequence[Learner],
        augmentation: int,
        thumbnails: bool,
        sources: Iterable[Source],
    ) -> Generator[Embedded]:
        by_kind = {
            f"{each.key} {self.runtime.name} {augmentation}": each for each in learners
        }
        kinds = [*by_kind, *([_THUMBNAIL] if thumbnails else [])]
        # One more than the cores, so that none idles while a thread waits its turn.
        threads = min(thread_count(), 32) + 1
        pool = ThreadPoolExecutor(threads, "manyway")
        flying: deque[tuple[list[_Work], Future[None] | None]] = deque()
        remaining = iter(sources)

        def recall(digest: bytes, kind: str) -> bytes | None:
            given = None
            if self._given and kind in by_kind and not augmentation:
                given = self._given.get(digest, by_kind[kind])
            return given or cache.get(entry_key(digest, kind))

        with closing(EmbeddingCache()) as cache:
            try:
                while True:
                    chunk = islice(remaining, self.runtime.batch_size)
                    if batch := [_look_up(source, kinds, recall) for source in chunk]:
                        flying.append(
                            (batch, self._start(batch, by_kind, augmentation, pool))
                        )
                        if len(flying) <= 2 * threads:
                            continue
                    if not flying:
                        return
                    batch, future = flying.popleft()
                    if future:
                        future.result()
                    yield from [_finish(work, by_kind, cache) for work in batch]
                    cache.flush_if_due()
            finally:
                pool.shutdown(cancel_futures=True)

    def _start(
        self,
        batch: list[_Work],
        learners: dict[str, Learner],
        augmentation: int,
        pool: ThreadPoolExecutor,
    ) -> Future[None] | None:
        missing = {kind for work in batch for kind in work.missing}
        if not missing:
            return None
        # Opened on the caller's thread, where Ctrl-C can stop a download.
        engines = {
            kind: (learner, self._engine(learner))
            for kind, learner in learners.items()
            if kind in missing
        }
        return pool.submit(_compute, batch, engines, augmentation)

    def _engine(self, learner: Learner) -> Engine:
        with self._opening:
            if learner.key not in self._engines:
                self._engines[learner.key] = self.runtime.open(learner)
            return self._engines[learner.key]


def _look_up(
    source: Source, kinds: list[str], recall: Callable[[bytes, str], bytes | None]
) -> _Work:
    try:
        content = read(source)
    except PictureError as error:
        return _Work(error=str(error))
    work = _Work(content)
    for kind in kinds:
        if value := recall(content.digest, kind):
            work.values[kind] = value
        else:
            work.missing.append(kind)
    return work


def _compute(
    batch: list[_Work], engines: dict[str, tuple[Learner, Engine]], augmentation: int
) -> None:
    sizes = {kind: learner.spec.size for kind, (learner, _) in engines.items()}
    decoded = []
    for work in batch:
        try:
            decoded.append((work, _pixels(work, sizes, augmentation)))
        except PictureError as error:
            work.error = str(error)
    for kind, (learner, engine) in engines.items():
        if waiting := [(work, pixels) for work, pixels in decoded if kind in pixels]:
            features = engine.run(np.stack([pixels[kind] for _, pixels in waiting]))
            if not abs(features).max() <= np.finfo(np.float16).max:
                raise LearnerError(
                    f"{learner.spec.name}: its features are not finite in float16."
                )
            for (work, _), row in zip(waiting, features, strict=True):
                work.values[kind] = row.astype("<f2").tobytes()


def _pixels(
    work: _Work, sizes: dict[str, int], augmentation: int
) -> dict[str, NDArray[np.uint8]]:
    """Decode once a level of detail, and resize once a size."""
    if work.content is None:
        return {}
    content = work.content
    wanted = {kind: sizes.get(kind, 0) for kind in work.missing}
    images = {
        detail: augmented(decode(content.data, detail), augmentation, content.digest)
        for detail in set(map(detail_for, wanted.values()))
    }
    if wanted.pop(_THUMBNAIL, None) is not None:
        work.values[_THUMBNAIL] = thumbnail(images[detail_for(0)])
    squares = {
        size: square_pixels(images[detail_for(size)], size)
        for size in set(wanted.values())
    }
    return {kind: squares[size] for kind, size in wanted.items()}


def _finish(work: _Work, kinds: Iterable[str], cache: EmbeddingCache) -> Embedded:
    if work.error or work.content is None:
        return Embedded(error=work.error)
    for kind in work.missing:
        cache.put(entry_key(work.content.digest, kind), work.values[kind])
    return Embedded(
        work.content.digest,
        [np.frombuffer(work.values[kind], "<f2") for kind in kinds],
        work.values.get(_THUMBNAIL, b""),
    )
