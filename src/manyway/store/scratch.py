"""A shelf for pictures that are added but not yet saved."""

import sqlite3
import weakref
from collections.abc import Iterable

from manyway.errors import ManywayError
from manyway.store.reading import read_shelf
from manyway.store.schema import SHELF_TABLE
from manyway.store.shelf import Key
from manyway.store.writing import write_shelf


class Scratch:
    def __init__(self) -> None:
        # With no name, SQLite spills to a temporary file that nothing else can open.
        self._database = sqlite3.connect(
            "", check_same_thread=False, cached_statements=0
        )
        weakref.finalize(self, self._database.close)
        self._database.execute(SHELF_TABLE)

    def put(self, items: Iterable[tuple[Key, bytes]]) -> None:
        try:
            with self._database:
                write_shelf(self._database, items)
        except sqlite3.OperationalError as error:
            raise ManywayError(f"cannot write a temporary file ({error}).") from error

    def get(self, key: Key, /) -> bytes | None:
        return read_shelf(self._database, key)
