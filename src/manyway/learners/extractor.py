"""Pictures to features, in order, with decoding overlapped and results cached."""

import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain, islice

from manyway.arrays import Floats
from manyway.errors import PictureError
from manyway.images.pictures import Source, read
from manyway.learners.embedding_cache import EmbeddingCache, entry_key
from manyway.learners.engines import MOST_AT_ONCE, Engine, choose_runtime
from manyway.learners.feature_file import FeatureFile
from manyway.learners.passes import THUMBNAIL, Early, Pass, Work
from manyway.learners.spec import Learner
from manyway.threads import is_limited, thread_count
from manyway.workers import ALONE, Workers

# Enough to keep the backbones busy while the caller scores against many classes.
_PICTURES_AHEAD, _BYTES_AHEAD = 48, 16e6


@dataclass(frozen=True, slots=True)
class Embedded:
    """One picture's float16 row from each learner, or why it has none."""

    digest: bytes = b""
    features: Sequence[Floats] = ()
    thumbnail: bytes = b""
    error: str | None = None


class Extractor:
    """Runs learners, opening each one's engine only when the cache falls short.

    ``given`` has features that need not be computed. They never enter the cache.
    """

    def __init__(
        self,
        engine: str = "auto",
        workers: Workers = ALONE,
        *,
        given: FeatureFile | None = None,
        cached: bool = True,
    ) -> None:
        self.choice, self.workers = engine, workers
        self._given, self._cached = given, cached
        self.runtime = choose_runtime(engine)
        self._engines: dict[str, Engine] = {}
        self._opening = threading.Lock()

    def __reduce__(self) -> tuple[type[Extractor], tuple[str]]:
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
        early: Early | None = None,
    ) -> Generator[Embedded]:
        """Yield one result a source, in order, holding only a few at a time.

        Workers share the pictures, and each gets every result. Augmented copies are
        not shared, since only one worker's episode asks for them.
        """
        by_kind = {f"{e.key} {self.runtime.name} {augmentation}": e for e in learners}
        work = partial(self._stream, Pass(by_kind, augmentation, thumbnails, early))
        if self.workers.connected and not augmentation:
            return self.workers.share(list(sources), work)
        return work(sources)

    def _stream(self, job: Pass, sources: Iterable[Source]) -> Generator[Embedded]:
        remaining = iter(sources)
        first = list(islice(remaining, 2))
        with closing(EmbeddingCache(self._cached)) as cache:
            works = (
                self._look_up(each, job, cache) for each in chain(first, remaining)
            )
            batches = map(list, batched(works, self.runtime.batch_size, strict=False))
            with closing(self._computed(batches, job, alone=len(first) < 2)) as done:
                for batch in done:
                    yield from [_finish(work, job, cache) for work in batch]
                    cache.flush_if_due()

    def _computed(
        self, batches: Iterator[list[Work]], job: Pass, alone: bool
    ) -> Generator[list[Work]]:
        # One more than the cores, so that none idles while a thread waits its turn.
        threads = min(thread_count(), MOST_AT_ONCE) + (not is_limited())
        pool = ThreadPoolExecutor(threads, "manyway")
        flying: deque[tuple[list[Work], Future[None] | None]] = deque()

        def land() -> list[Work]:
            batch, future = flying.popleft()
            if future:
                future.result()
            return batch

        try:
            for batch in batches:
                missing = {kind for work in batch for kind in work.missing}
                # Opened on the caller's thread, where Ctrl-C can stop a download.
                engines = {
                    kind: self._engine(learner, alone)
                    for kind, learner in job.learners.items()
                    if kind in missing
                }
                future = None
                if missing and (alone or threads == 1):
                    job.compute(batch, engines, alone)
                elif missing:
                    future = pool.submit(job.compute, batch, engines)
                flying.append((batch, future))
                while len(flying) > 2 * threads and _is_far_ahead(flying):
                    yield land()
            while flying:
                yield land()
        finally:
            pool.shutdown(cancel_futures=True)

    def _look_up(self, source: Source, job: Pass, cache: EmbeddingCache) -> Work:
        try:
            content = read(source)
        except PictureError as error:
            return Work(error=str(error))
        work = Work(content)
        for kind in job.kinds:
            given = None
            if self._given and kind in job.learners and not job.augmentation:
                given = self._given.get(content.digest, job.learners[kind])
            if value := given or cache.get(entry_key(content.digest, kind)):
                work.values[kind] = value
            else:
                work.missing.append(kind)
        return work

    def _engine(self, learner: Learner, alone: bool) -> Engine:
        with self._opening:
            if learner.key not in self._engines:
                self._engines[learner.key] = self.runtime.open(learner, alone)
            return self._engines[learner.key]


def _is_far_ahead(flying: Iterable[tuple[list[Work], object]]) -> bool:
    sizes = [work.size for batch, _ in flying for work in batch]
    return len(sizes) > _PICTURES_AHEAD or sum(sizes) > _BYTES_AHEAD


def _finish(work: Work, job: Pass, cache: EmbeddingCache) -> Embedded:
    if work.error or work.content is None:
        return Embedded(error=work.error)
    for kind in work.missing:
        cache.put(entry_key(work.content.digest, kind), work.values[kind])
    return Embedded(
        work.content.digest,
        [work.row(kind, learner) for kind, learner in job.learners.items()],
        work.values.get(THUMBNAIL, b""),
    )
