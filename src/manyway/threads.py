"""How many cores manyway may use."""

import os

from manyway.errors import ManywayError

_VARIABLE = "MANYWAY_THREADS"


def thread_count() -> int:
    """As asked, or else this process's share of the cores."""
    if given := os.environ.get(_VARIABLE):
        if not (given.isdecimal() and int(given)):
            raise ManywayError(f"{_VARIABLE} must be a number from 1; got {given!r}.")
        return int(given)
    cores = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = len(os.sched_getaffinity(0))
    return max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
