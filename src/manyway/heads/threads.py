"""Keeping two copies of BLAS from fighting over the cores."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import scipy.linalg
from threadpoolctl import ThreadpoolController


@contextmanager
def one_thread_pool() -> Iterator[None]:
    """Run SciPy's BLAS on one thread, leaving the cores to NumPy's.

    Their wheels each bring one, and idle threads spin: calling them in turn is three
    times slower than using a single core.
    """
    with _scipys_own().limit(limits=1):
        yield


@cache
def _scipys_own() -> ThreadpoolController:
    loaded, home = ThreadpoolController(), str(Path(scipy.__file__).resolve().parent)
    paths = [each["filepath"] for each in loaded.info()]
    return loaded.select(filepath=[path for path in paths if path.startswith(home)])
