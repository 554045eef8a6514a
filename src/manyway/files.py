"""Writing a file so that it is wholly old or wholly new."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from manyway.errors import ManywayError


def check_writable(path: Path) -> None:
    """Refuse a destination before the long work that would end there."""
    folder = path.resolve().parent
    if path.exists() and not path.is_file():
        raise ManywayError(f"{path}: not a file. Give the name of a file to write.")
    if not folder.is_dir():
        raise ManywayError(f"{path}: the folder {folder} does not exist.")
    if not os.access(folder, os.W_OK):
        raise ManywayError(f"{path}: no permission to write in {folder}.")


def fingerprint(paths: Iterable[Path], *settings: object) -> str:
    """Changes with the settings, or with any file's name, size or time."""
    digest = hashlib.sha256(ascii(settings).encode())
    for path in paths:
        facts: tuple[object, ...] = (path.name,)
        with suppress(OSError):
            facts += ((status := path.stat()).st_size, status.st_mtime_ns)
        digest.update(ascii(facts).encode())
    return digest.hexdigest()


def draft_prefix(path: Path) -> str:
    return f".{path.name}.draft-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes ``path``'s place if the block succeeds."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(
        prefix=draft_prefix(path), dir=path.parent
    ) as folder:
        draft = Path(folder) / path.name
        yield draft
        if draft.is_file():
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        if path.exists():
            # A file that its owner made private must not come back public.
            shutil.copymode(path, draft)
        draft.replace(path)
    # The new name must outlast a power cut. Windows cannot open a folder, nor needs to.
    with suppress(OSError):
        handle = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
