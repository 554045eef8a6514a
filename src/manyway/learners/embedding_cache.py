"""Features already computed, by picture content and learner."""

import hashlib
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from manyway.errors import first_line, warn
from manyway.learners.cache_folder import cache_folder, cache_limit

_SCHEMA = """
PRAGMA page_size = 8192;
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS entries (
    key BLOB PRIMARY KEY, used REAL NOT NULL, checksum INTEGER, value BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS by_use ON entries (used);
"""
_SETTINGS = """
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
PRAGMA journal_size_limit = 8000000;
"""
# The most work that a killed process loses.
_FLUSH_SECONDS = 1.0
_DAMAGE = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}


def entry_key(digest: bytes, kind: str) -> bytes:
    """The picture's digest leads, so that all its entries lie together."""
    return digest + hashlib.sha256(kind.encode()).digest()[:16]


class EmbeddingCache:
    """A bounded store that drops the least recently used first.

    Trouble with it costs time but never a result: a damaged file is started afresh,
    and one that cannot be written is done without.
    """

    def __init__(self, enabled: bool = True) -> None:
        self._limit = cache_limit() if enabled else 0
        self._fresh: dict[bytes, bytes] = {}
        self._used: list[bytes] = []
        self._flushed = time.monotonic()
        self._path: Path | None = None
        self._database: sqlite3.Connection | None = None
        if self._limit:
            with self._surviving():
                self._path = cache_folder() / "embeddings.sqlite"
                self._open(self._path)

    def get(self, key: bytes) -> bytes | None:
        if self._database:
            with self._surviving():
                row = self._database.execute(
                    "SELECT value, checksum FROM entries WHERE key = ?", (key,)
                ).fetchone()
                if row and zlib.crc32(row[0]) == row[1]:
                    self._used.append(key)
                    return row[0]
        return None

    def put(self, key: bytes, value: bytes) -> None:
        self._fresh[key] = value

    def forget(self, digests: Iterable[bytes]) -> None:
        """Drop all that is kept of these pictures."""
        if database := self._database:
            with self._surviving(), database:
                database.executemany(
                    "DELETE FROM entries WHERE key BETWEEN ? AND ?",
                    [(digest, digest + b"\xff" * 16) for digest in digests],
                )

    def flush_if_due(self) -> None:
        if time.monotonic() - self._flushed > _FLUSH_SECONDS:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._disconnect()

    def _open(self, path: Path) -> None:
        path.touch(mode=0o600)
        self._database = sqlite3.connect(path, timeout=30, check_same_thread=False)
        # Setting up takes a write lock, which readers should not queue for.
        if not self._database.execute("SELECT 1 FROM sqlite_master").fetchone():
            self._database.executescript(_SCHEMA)
        self._database.executescript(_SETTINGS)

    def _flush(self) -> None:
        fresh, used, now = self._fresh, self._used, time.time()
        self._fresh, self._used, self._flushed = {}, [], time.monotonic()
        if not (database := self._database) or not (fresh or used):
            return
        with self._surviving(), database:
            database.executemany(
                "UPDATE entries SET used = ? WHERE key = ?",
                [(now, key) for key in used],
            )
            database.executemany(
                "INSERT OR REPLACE INTO entries VALUES (?, ?, ?, ?)",
                [(key, now, zlib.crc32(value), value) for key, value in fresh.items()],
            )
            while _bytes_in_use(database) > self._limit and _drop_oldest(database):
                pass

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            self._disconnect()
            if self._path and getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE:
                with suppress(sqlite3.Error, OSError):
                    for suffix in ("", "-wal", "-shm"):
                        Path(f"{self._path}{suffix}").unlink(missing_ok=True)
                    self._open(self._path)
                    return
            self._disconnect()
            warn(f"going on without the embedding cache ({first_line(error)}).")


def _bytes_in_use(database: sqlite3.Connection) -> int:
    return database.execute(
        "SELECT (page_count - freelist_count) * page_size "
        "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    ).fetchone()[0]


def _drop_oldest(database: sqlite3.Connection) -> int:
    return database.execute(
        "DELETE FROM entries "
        "WHERE rowid IN (SELECT rowid FROM entries ORDER BY used LIMIT 16)"
    ).rowcount
