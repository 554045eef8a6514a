"""Results kept as they come, so that a run can go on where it stopped."""

import json
import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from manyway.errors import ManywayError, first_line


class Journal:
    """JSON values by name and number. With no path, nothing outlives the process."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        with self._blaming():
            self._database = sqlite3.connect(path or ":memory:", timeout=60)
            weakref.finalize(self, self._database.close)
            self._database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS results "
                "(name TEXT, number INTEGER, value TEXT, PRIMARY KEY (name, number))"
            )

    def get(self, name: str) -> dict[int, Any]:
        query = "SELECT number, value FROM results WHERE name = ?"
        with self._blaming():
            rows = self._database.execute(query, (name,)).fetchall()
        return {number: json.loads(value) for number, value in rows}

    def put(self, name: str, number: int, value: Any) -> None:
        with self._blaming(), self._database:
            self._database.execute(
                "INSERT OR REPLACE INTO results VALUES (?, ?, ?)",
                (name, number, json.dumps(value)),
            )

    @contextmanager
    def _blaming(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise ManywayError(f"{self._path}: {first_line(error)}.") from error
