"""A model on disk: wholly the old one or wholly the new, whoever else is writing."""

import os
import secrets
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from manyway.errors import ModelFileError
from manyway.files import check_writable
from manyway.learners.spec import Learner
from manyway.store.connection import is_model
from manyway.store.contents import Contents
from manyway.store.locking import locked
from manyway.store.reading import Reader, Version
from manyway.store.shelf import Shelf
from manyway.store.writing import write_changes, write_whole

# A change in place holds its new pictures in memory; a larger one streams a new file.
_MOST_IN_PLACE = 5000


@dataclass(frozen=True)
class ModelFile:
    """What a file held when we last read or wrote it."""

    path: Path
    contents: Contents
    version: Version

    @classmethod
    def open(cls, path: Path) -> ModelFile:
        reader = Reader(path)
        return cls(reader.path, *reader.contents())

    @classmethod
    def create(cls, path: Path, contents: Contents) -> ModelFile:
        """Write a model of a new lineage. Call it while ``writing``."""
        version = Version(secrets.token_hex(), secrets.token_hex())
        write_whole(contents, path, version)
        return cls(path.resolve(), contents, version)

    def latest(self) -> ModelFile | None:
        """The file as it now is; None if it is gone, or is now another model."""
        if not (self.path.exists() and self.path.stat().st_size):
            return None
        reader = Reader(self.path)
        version = reader.version()
        if version.lineage != self.version.lineage:
            return None
        if version == self.version:
            return self
        return ModelFile(reader.path, *reader.contents())

    def run_by(self, learners: Iterable[Learner]) -> ModelFile:
        """With these in place of the stored learners of the same specification."""
        given = {learner.spec: learner for learner in learners}
        swapped = [given.get(each.spec, each) for each in self.contents.learners]
        return replace(self, contents=replace(self.contents, learners=swapped))

    def commit(self, contents: Contents, erase: bool) -> ModelFile:
        """Store changed contents. Call it on ``latest()``, while ``writing``.

        SQLite leaves stray copies of rows as it moves them about, so only a new file
        is sure to ``erase`` what was removed.
        """
        if contents is self.contents:
            return self
        version = replace(self.version, revision=secrets.token_hex())
        if erase or _count(contents) - _count(self.contents) > _MOST_IN_PLACE:
            alike = contents.learners is self.contents.learners
            write_whole(contents, self.path, version, self.contents if alike else None)
        else:
            write_changes(self.contents, contents, self.path, version)
        contents = replace(contents, shelf=Shelf(Reader(self.path)))
        return ModelFile(self.path, contents, version)


def check_destination(path: Path) -> None:
    check_writable(path)
    if not (path.exists() and path.stat().st_size):
        return
    if not is_model(path):
        raise ModelFileError(
            f"{path}: exists and is not a manyway model. Choose another name."
        )
    if not os.access(path, os.W_OK):
        raise ModelFileError(f"{path}: is read-only. Change a copy of it.")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Be this model's only writer."""
    check_destination(path)
    try:
        with locked(path.resolve()):
            yield
    except (sqlite3.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ModelFileError(f"{path}: could not be saved ({cause}).") from error


def _count(contents: Contents) -> int:
    return sum(len(each.pictures) + len(each.field) for each in contents.enrolled)
