"""The model being served: requests see only what its file has held."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

from manyway.errors import ManywayError, ModelFileError, warn
from manyway.fitting.model import Model
from manyway.learners.extractor import Extractor
from manyway.server.snapshot import Snapshot
from manyway.store.contents import Contents

# Seconds that requests wait for another process's change to be read. A large model
# takes longer, and the old one answers meanwhile.
_PATIENCE = 0.5


class Served:
    """One thread changes and reloads the model, and then swaps in a new snapshot."""

    def __init__(self, path: Path, engine: str) -> None:
        self.name, self._path = path.name, path.resolve()
        self._seen = self._stamp()
        self._model = Model.load(path, engine)
        # Uploads are private, seldom come twice, and would crowd out what fits reuse.
        self.extractor = self._model.extractor = Extractor(engine, cached=False)
        self._warm_up(self._model.contents)
        self._snapshot = Snapshot(self._model.contents)
        # Why the file cannot be followed, for as long as it cannot.
        self.trouble: str | None = None
        self._writer = ThreadPoolExecutor(1, "manyway-writer")
        self._jobs: set[asyncio.Future[Any]] = set()
        self._reloading: asyncio.Task[Any] | None = None

    async def current(self) -> Snapshot:
        # A job that is under way ends by following the file anyway.
        if not self._jobs and (stamp := self._stamp()) != self._seen:
            self._seen = stamp
            wait = asyncio.wait([self._in_turn(self._follow)], timeout=_PATIENCE)
            self._reloading = asyncio.create_task(wait)
        if self._reloading:
            await asyncio.shield(self._reloading)
        return self._snapshot

    async def change[T](self, make: Callable[[Model, Snapshot], T]) -> T:
        """Return once the change is on disk. If it fails, nothing of it is kept."""

        def make_and_save() -> T:
            self._follow()
            if self.trouble:
                raise ModelFileError(self.trouble)
            try:
                result = make(self._model, self._snapshot)
                self._model.save(self._path)
                return result
            finally:
                self._follow()

        return await self._in_turn(make_and_save)

    async def keep_up(self) -> None:
        """Even when idle, let go of what was removed."""
        while True:
            await asyncio.sleep(1)
            await self.current()

    def _in_turn[T](self, work: Callable[[], T]) -> asyncio.Future[T]:
        job = asyncio.wrap_future(self._writer.submit(work))
        self._jobs.add(job)
        job.add_done_callback(self._jobs.remove)
        return job

    def _follow(self) -> None:
        try:
            self._model.revert()
            self._publish(self._model.contents)
            self.trouble = None
        except (ManywayError, OSError) as error:
            if self.trouble != str(error):
                warn(f"{error} The last model that was read goes on answering.")
            self.trouble = str(error)

    def _publish(self, contents: Contents) -> None:
        old = self._snapshot.contents
        if contents is old:
            return
        if {each.key for each in contents.kept} != {each.key for each in old.kept}:
            self._warm_up(contents)
            # Batches under way still need the old ones.
            self.extractor.keep_only([*contents.learners, *old.kept])
        self._snapshot = Snapshot(contents)

    def _warm_up(self, contents: Contents) -> None:
        """Open the engines now, for one picture and for several."""
        for count in (1, 2):
            list(self.extractor.stream([Image.new("L", (8, 8))] * count, contents.kept))

    def _stamp(self) -> tuple[int, ...] | None:
        with suppress(OSError):
            status = self._path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None
