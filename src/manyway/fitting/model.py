"""A fitted model: its contents now, the file they came from, and unsaved changes."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from manyway.errors import ModelFileError, warn
from manyway.fitting.erasure import erased
from manyway.learners.embedding_cache import EmbeddingCache
from manyway.learners.extractor import Extractor
from manyway.learners.portable import portable, with_modules
from manyway.store.contents import Contents
from manyway.store.model_file import ModelFile, writing
from manyway.store.scratch import Scratch
from manyway.store.shelf import Key, Shelf

Change = Callable[[Contents], Contents]


class Model:
    """Contents are never altered, only replaced, so readers need no lock."""

    def __init__(
        self, contents: Contents, extractor: Extractor, file: ModelFile | None = None
    ) -> None:
        self.contents, self.extractor, self._file = contents, extractor, file
        self._unsaved: list[Change] = []
        self._erased: set[bytes] | None = None
        self._scratch: Scratch | None = None
        self._may_be_stale = False
        self._turn = threading.RLock()
        extractor.keep_only(contents.kept)

    def __reduce__(self) -> tuple[Any, ...]:
        # Open files do not pickle; scikit-learn's workers need fitted models to.
        contents = self.settled()
        shelf = Shelf(dict(contents.shelved()))
        return Model, (replace(contents, shelf=shelf), self.extractor)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        engine: str = "auto",
        modules: Iterable[Any] = (),
    ) -> Model:
        file = ModelFile.open(Path(path))
        file = file.run_by(with_modules(file.contents.learners, modules))
        return cls(file.contents, Extractor(engine), file)

    def change(self, change: Change) -> None:
        with self._turn:
            changed = change(self.contents)
            if changed is self.contents:
                return
            if (gone := erased(self.contents, changed)) is not None:
                self._erased = gone | (self._erased or set())
            self.contents, self._may_be_stale = changed, True
            if self._file:
                self._unsaved.append(change)

    def shelve(self, items: Iterable[tuple[Key, bytes]]) -> Shelf:
        """Keep new pictures' thumbnails and features until they are saved."""
        with self._turn:
            self._scratch = self._scratch or Scratch()
            self._scratch.put(items)
            return Shelf(self._scratch)

    def settled(self) -> Contents:
        """The contents, first refreshed if our own changes have left them stale."""
        if self._may_be_stale:
            # Late, so that predicting need not import SciPy.
            from manyway.fitting.settling import refreshed

            with self._turn:
                self.change(refreshed)
                self._may_be_stale = False
        return self.contents

    def save(self, path: str | os.PathLike[str]) -> None:
        """Store the changes, and only then any refresh that they call for."""
        with self._turn:
            self._store(Path(path))
            stored = self.contents
            if self.settled() is not stored:
                try:
                    self._store(Path(path))
                except ModelFileError as error:
                    warn(f"the change is saved, but not the refresh after it. {error}")

    def revert(self) -> None:
        """Drop unsaved changes, and become whatever model the file now holds."""
        with self._turn:
            if not (file := self._file):
                raise ModelFileError("this model has never been saved.")
            self._erased, self._may_be_stale = None, False
            # First, so that the changes are gone even if the file cannot be read.
            self._adopt(file)
            latest = file.latest() or ModelFile.open(file.path)
            if latest is not file:
                self._adopt(latest.run_by(file.contents.learners))

    def _store(self, path: Path) -> None:
        with writing(path):
            if self._file and self._file.path == path.resolve():
                if latest := self._file.latest():
                    return self._adopt(self._merged_into(latest))
                if self._unsaved and path.exists():
                    raise ModelFileError(
                        f"{path}: another model has replaced it since it was opened. "
                        "Open it and make the change again, or save under a new name."
                    )
                self._file = None
            learners = [portable(learner) for learner in self.contents.learners]
            file = ModelFile.create(path, replace(self.contents, learners=learners))
            return None if self._file else self._adopt(file)

    def _merged_into(self, latest: ModelFile) -> ModelFile:
        contents = self.contents
        if latest is not self._file:
            # Someone else has saved. Their changes stand, and ours follow them.
            # Our own learners may have their torch modules, which a file cannot.
            latest = latest.run_by(contents.learners)
            contents = latest.contents
            for change in self._unsaved:
                contents = change(contents)
        return latest.commit(contents, erase=self._erased is not None)

    def _adopt(self, file: ModelFile) -> None:
        if self._erased:
            with closing(EmbeddingCache()) as cache:
                cache.forget(self._erased)
        self.contents, self._file = file.contents, file
        self._unsaved, self._erased, self._scratch = [], None, None
