"""Sharing work among the processes that ``torchrun`` starts."""

import os
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from datetime import timedelta
from io import StringIO
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from manyway.arrays import blocks
from manyway.errors import ManywayError, first_line
from manyway.progress import showing

if TYPE_CHECKING:
    from torch import Tensor


# One worker may wait this long for another's episode. A lost one is noticed at once.
_PATIENCE = timedelta(days=7)


@dataclass(frozen=True)
class Workers:
    """This process's place in the team. Every worker must make the same calls."""

    rank: int = 0
    count: int = 1
    connected: bool = False

    @property
    def leads(self) -> bool:
        """Whether this is the worker that reads checkpoints and writes results."""
        return self.rank == 0

    @property
    def shard(self) -> slice:
        return slice(self.rank, None, self.count)

    def gather[T](self, value: T) -> list[T]:
        """Every worker's value, in order of rank."""
        values = [value] * self.count
        self._call("all_gather_object", values, value)
        return values

    def from_leader[T](self, make: Callable[[], T]) -> T:
        values: list[Any] = [make() if self.leads else None]
        self._call("broadcast_object_list", values)
        return values[0]

    def add_up(self, tensor: Tensor) -> None:
        self._call("all_reduce", tensor)

    def follow(self, tensor: Tensor) -> None:
        """Overwrite a tensor with the leader's."""
        self._call("broadcast", tensor, 0)

    def share[T, R](
        self,
        items: Sequence[T],
        work: Callable[[Sequence[T]], Iterable[R]],
        block: int = 64,
    ) -> Generator[R]:
        """What ``work(items)`` yields, with each worker taking a block in turn."""
        turns = list(blocks(len(items), block))
        results = iter(work([item for own in turns[self.shard] for item in items[own]]))
        for _ in range(0, len(turns), self.count):
            yield from chain(*self.gather(list(islice(results, block))))
        # Lets ``work`` finish, and so save what it has cached.
        yield from results

    def _call(self, name: str, *arguments: Any) -> None:
        if self.connected:
            from torch import distributed

            try:
                getattr(distributed, name)(*arguments)
            except RuntimeError as error:
                raise ManywayError(
                    f"lost a worker ({first_line(error)}). Run the same command again "
                    "to go on."
                ) from error


ALONE = Workers()


@contextmanager
def joined() -> Iterator[Workers]:
    """The team that ``torchrun`` started, or else this process alone.

    Only the leader prints.
    """
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        yield ALONE
        return
    import torch
    from torch import distributed

    backend, gpus = "gloo", torch.cuda.device_count()
    if gpus:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % gpus)
    # NCCL refuses two workers on one GPU.
    if int(os.environ["LOCAL_WORLD_SIZE"]) <= gpus:
        backend = "cpu:gloo,cuda:nccl"
    distributed.init_process_group(backend, timeout=_PATIENCE)
    workers = Workers(distributed.get_rank(), distributed.get_world_size(), True)
    try:
        with ExitStack() as silence:
            if not workers.leads:
                silence.enter_context(showing(False))
                silence.enter_context(redirect_stdout(StringIO()))
                silence.enter_context(warnings.catch_warnings(action="ignore"))
            yield workers
    finally:
        distributed.destroy_process_group()
