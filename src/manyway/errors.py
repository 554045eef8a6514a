"""What manyway raises and warns of. Messages name the input, the cause and the fix."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

_strict = ContextVar("manyway_strict", default=False)


class ManywayError(ValueError):
    """Input that manyway cannot use."""


class PictureError(ManywayError):
    """One picture cannot be read."""


class UnlabelledError(ManywayError):
    """Pictures came without the folders or table that would label them."""


class ModelFileError(ManywayError):
    """A file is not a model that this version can open."""


class LearnerError(ManywayError):
    """A backbone cannot be found, fetched or run."""


class ManywayWarning(UserWarning):
    """The work went on, but not quite as asked."""


def warn(message: str) -> None:
    warnings.warn(message, ManywayWarning, stacklevel=2)


def leave_out(fault: str) -> None:
    """Say what the work goes on without, or stop there if the caller is strict."""
    stop_if_strict(fault)
    warn(f"left out {fault}")


def stop_if_strict(fault: str) -> None:
    if _strict.get():
        raise ManywayError(fault)


@contextmanager
def strictly(strict: bool) -> Iterator[None]:
    token = _strict.set(strict)
    try:
        yield
    finally:
        _strict.reset(token)


def some_of(names: Sequence[object], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def first_line(error: BaseException) -> str:
    """Shorten another library's error so that it fits in one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:200].rstrip(".") if lines else type(error).__name__
