"""Keeping what is uploaded out of the embedding cache."""

from collections import deque
from collections.abc import Generator
from contextlib import closing
from typing import Any

from manyway.learners.embedding_cache import EmbeddingCache
from manyway.learners.extractor import Embedded, Extractor


class ForgetfulExtractor(Extractor):
    """Uploads are private, seldom come twice, and would crowd out what fits reuse."""

    def __init__(self, engine: str) -> None:
        super().__init__(engine)
        self._seen: deque[bytes] = deque()

    def stream(self, *arguments: Any, **options: Any) -> Generator[Embedded]:
        digests = []
        try:
            with closing(super().stream(*arguments, **options)) as stream:
                for each in stream:
                    digests.append(each.digest)
                    yield each
        finally:
            # Only once the stream is closed are they sure to be in the cache.
            self._seen.extend(filter(None, digests))

    def forget(self) -> None:
        if digests := [self._seen.popleft() for _ in range(len(self._seen))]:
            with closing(EmbeddingCache()) as cache:
                cache.forget(digests)
