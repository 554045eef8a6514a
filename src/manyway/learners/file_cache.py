"""Converted graphs and learner specifications, kept so that torch need not load."""

import os
import zlib
from contextlib import suppress

from manyway.files import replacing
from manyway.learners.cache_folder import cache_folder, cache_limit


def recall(name: str) -> bytes | None:
    """The bytes kept under ``name``, unless they are missing or damaged."""
    try:
        path = cache_folder() / "learners" / name
        with path.open("rb", buffering=0) as kept:
            checksum, content = kept.read(4), kept.read()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    return content if checksum == _checksum(content) else None


def keep(name: str, content: bytes) -> None:
    """Keep ``content`` if there is room, dropping the least recently used."""
    # The embedding cache, in the same folder, is the one to warn of a failure.
    with suppress(OSError):
        folder = cache_folder() / "learners"
        folder.mkdir(exist_ok=True)
        with replacing(folder / name) as draft:
            draft.write_bytes(_checksum(content) + content)
        room = cache_limit()
        kept = [(path.stat(), path) for path in folder.iterdir() if path.is_file()]
        for status, path in sorted(kept, key=lambda entry: -entry[0].st_mtime):
            room -= status.st_size
            if room < 0:
                path.unlink()


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)
