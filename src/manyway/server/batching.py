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
# Scoring costs nearly as much for one picture as for many. Beside a larger batch,
# fewer than this wait for it instead.
_WORTH_A_LANE = 4


@dataclass(frozen=True, eq=False)
class _Waiting:
    file: BinaryIO
    question: Question
    answer: asyncio.Future[Identification]


class Batcher:
    """Never waits while idle: a batch is whatever came during the last one."""

    def __init__(self, served: Served) -> None:
        self._served = served
        self._waiting: list[_Waiting] = []
        self._running: dict[asyncio.Task[None], int] = {}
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
            asyncio.get_running_loop().call_soon(self._dispatch)
            answers += await asyncio.gather(*(each.answer for each in mine))
        return answers

    def _dispatch(self) -> None:
        while self._waiting and len(self._running) < _LANES:
            if len(self._waiting) < min(sum(self._running.values()), _WORTH_A_LANE):
                return
            first = self._waiting[0].question
            batch = [each for each in self._waiting if each.question == first][:_BATCH]
            self._waiting = [each for each in self._waiting if each not in batch]
            self.pictures, self.batches = self.pictures + len(batch), self.batches + 1
            task = asyncio.create_task(self._run(batch))
            self._running[task] = len(batch)
            task.add_done_callback(self._running.pop)
            task.add_done_callback(lambda _: self._dispatch())

    async def _run(self, batch: list[_Waiting]) -> None:
        try:
            contents = (await self._served.current()).contents
            work = self._threads.submit(self._identify, contents, batch)
            answers = await asyncio.wrap_future(work)
        except Exception as error:  # It is raised again in each of the requests.
            for each in batch:
                each.answer.set_exception(error)
        else:
            for each, answer in zip(batch, answers, strict=True):
                each.answer.set_result(answer)

    def _identify(
        self, contents: Contents, batch: list[_Waiting]
    ) -> list[Identification]:
        pictures, question = [each.file.read() for each in batch], batch[0].question
        return list(identify(contents, self._served.extractor, pictures, question))
