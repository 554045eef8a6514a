"""Classifying concurrent requests' pictures together."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import BinaryIO

from manyway.arrays import blocks
from manyway.fitting.answers import Identification, Question, identify
from manyway.server.served import Served
from manyway.store.contents import Contents

_BATCH = 32
# While one batch's last pictures finish and are scored, another keeps the cores busy.
_LANES = 2


@dataclass(frozen=True, eq=False)
class _Waiting:
    file: BinaryIO
    question: Question
    answer: asyncio.Future[Identification]


class Batcher:
    """Never waits for company: a batch is whatever came while the lanes were busy."""

    def __init__(self, served: Served) -> None:
        self._served = served
        self._waiting: list[_Waiting] = []
        self._lanes: set[asyncio.Task[None]] = set()
        self._threads = ThreadPoolExecutor(_LANES, "manyway-batch")
        self.pictures = self.batches = 0

    async def answer(
        self, files: Sequence[BinaryIO], question: Question
    ) -> list[Identification]:
        answers = []
        # A block at a time, so that small requests get in between a large one's.
        for block in blocks(len(files), _BATCH):
            mine = [_Waiting(file, question, asyncio.Future()) for file in files[block]]
            self._waiting += mine
            self._lanes = {lane for lane in self._lanes if not lane.done()}
            if len(self._lanes) < _LANES:
                self._lanes.add(asyncio.create_task(self._drain()))
            answers += await asyncio.gather(*(each.answer for each in mine))
        return answers

    async def _drain(self) -> None:
        while self._waiting:
            first = self._waiting[0].question
            batch = [each for each in self._waiting if each.question == first][:_BATCH]
            self._waiting = [each for each in self._waiting if each not in batch]
            self.pictures, self.batches = self.pictures + len(batch), self.batches + 1
            try:
                contents = (await self._served.current()).contents
                work = self._threads.submit(self._identify, contents, batch)
                answers = await asyncio.wrap_future(work)
                for each, answer in zip(batch, answers, strict=True):
                    each.answer.set_result(answer)
            except Exception as error:  # It is raised again in each of the requests.
                for each in batch:
                    each.answer.set_exception(error)

    def _identify(
        self, contents: Contents, batch: list[_Waiting]
    ) -> list[Identification]:
        pictures, question = [each.file.read() for each in batch], batch[0].question
        return list(identify(contents, self._served.extractor, pictures, question))
