"""How many cores manyway may use."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from manyway.errors import ManywayError

VARIABLE = "MANYWAY_THREADS"

_holding = threading.Lock()
_limiters: list[Any] = []


def set_threads(count: int) -> None:
    """Keep this process to ``count`` cores, NumPy and torch included.

    Call it before fitting or loading a model.
    """
    if not isinstance(count, int) or count < 1:
        raise ManywayError(f"threads must be a number from 1; got {count!r}.")
    names = (VARIABLE, "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    os.environ.update(dict.fromkeys(names, str(count)))
    # Libraries that are already loaded have read those.
    if "numpy" in sys.modules:
        from threadpoolctl import threadpool_limits

        threadpool_limits(count)
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(count)


def is_limited() -> bool:
    return bool(os.environ.get(VARIABLE))


def thread_count() -> int:
    """As asked, or else this process's share of the cores."""
    cores = os.process_cpu_count() or 1
    if given := os.environ.get(VARIABLE):
        if not (given.isdecimal() and int(given)):
            raise ManywayError(f"{VARIABLE} must be a number from 1; got {given!r}.")
        return min(int(given), cores)
    return max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))


@contextmanager
def beside_backbones() -> Iterator[None]:
    """Keep BLAS to one thread: its others would spin on cores that backbones need."""
    # The limit is global, so it is lifted only by the last thread to leave.
    with _holding:
        _limiters.append(_limiters[0] if _limiters else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _holding:
            limiter = _limiters.pop()
            if not _limiters:
                limiter.restore_original_limits()


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
