"""Reaching a model file through SQLite."""

import sqlite3
from contextlib import closing
from pathlib import Path

from manyway.store.schema import APPLICATION_ID

# Seconds to wait for SQLite's own lock, which is held only to read or to commit.
_PATIENCE = 600


def connect(path: Path, mode: str) -> sqlite3.Connection:
    database = sqlite3.connect(
        f"{path.as_uri()}?mode={mode}",
        timeout=_PATIENCE,
        uri=True,
        check_same_thread=False,
        isolation_level=None,
        # Threads that share a cached statement mix up its rows.
        cached_statements=0,
    )
    database.execute("PRAGMA trusted_schema = OFF")
    return database


def is_model(path: Path) -> bool:
    """Whether the file's header says that manyway wrote it."""
    try:
        # Through SQLite if at all possible: closing the file any other way drops the
        # locks that this process's other threads hold on it.
        with closing(connect(path.resolve(), "ro")) as database:
            (found,) = database.execute("PRAGMA application_id").fetchone()
        return found == int.from_bytes(APPLICATION_ID)
    except sqlite3.Error:
        with path.open("rb") as file:
            header = file.read(72)
        return header.startswith(b"SQLite format 3\0") and header[68:] == APPLICATION_ID
