"""Progress bars on standard error, off unless a caller turns them on."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_shown = ContextVar("manyway_progress", default=False)


@contextmanager
def showing(shown: bool = True) -> Iterator[None]:
    token = _shown.set(shown)
    try:
        yield
    finally:
        _shown.reset(token)


def tell(message: Callable[[], str]) -> None:
    """Say something where bars would be drawn; it is worked out only then."""
    if _shown.get():
        print(message(), file=sys.stderr)


def track[T](
    steps: Iterable[T],
    description: str,
    total: int,
    size: Callable[[T], int] = lambda _: 1,
) -> Generator[T]:
    """Pass ``steps`` through, drawing a bar if bars are on."""
    if not (_shown.get() and total):
        yield from steps
        return
    from rich import progress
    from rich.console import Console

    bar = progress.Progress(
        progress.TextColumn("{task.description:<16}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        # On a terminal, results scroll above the bar.
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=4,
    )
    with bar:
        task = bar.add_task(description, total=total)
        for step in steps:
            bar.advance(task, size(step))
            yield step
