"""One writer at a time, each clearing up after any that was killed."""

import glob
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from manyway.files import draft_prefix
from manyway.store.connection import connect


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other writers off the model at this resolved path. Readers go on.

    SQLite's own lock would not do: it stays with the old file when a model is replaced.
    """
    from filelock import FileLock

    marker = path.with_name(f".{path.name}.lock")
    opened: list[int] = []
    while True:
        with FileLock(marker, poll_interval=0.01, on_acquired=opened.append):
            # The last holder may have deleted this marker while we opened it.
            if os.fstat(opened[-1]).st_nlink:
                try:
                    _clear_up(path)
                    yield
                    return
                finally:
                    with suppress(OSError):
                        marker.unlink()


def _clear_up(path: Path) -> None:
    for draft in path.parent.glob(f"{glob.escape(draft_prefix(path))}*"):
        shutil.rmtree(draft, ignore_errors=True)
    journal = path.with_name(f"{path.name}-journal")
    if not journal.exists():
        return
    if path.exists():
        try:
            # Reading is what makes SQLite undo a half-made change.
            with closing(connect(path, "rw")) as database:
                database.execute("PRAGMA user_version")
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            pass  # Past repair, and only fit to be replaced.
    # Left here, it would be played into whatever file next takes this name.
    journal.unlink(missing_ok=True)
