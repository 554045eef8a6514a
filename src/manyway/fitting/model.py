"""A fitted model at work. Nothing here needs torch or scikit-learn."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from manyway.arrays import Floats, top_columns
from manyway.errors import ManywayError, PictureError
from manyway.images.pictures import Source, describe, path_of
from manyway.learners.extractor import Extractor
from manyway.learners.portable import portable, with_modules
from manyway.progress import track
from manyway.store.contents import Contents
from manyway.store.reading import read_model
from manyway.store.writing import write_model

_BLOCK = 64


@dataclass(frozen=True, slots=True, kw_only=True)
class Identification:
    """The answer for one picture. If it was not read, ``error`` says why."""

    path: str | None
    label: Any = None
    probability: float | None = None
    known: bool = False
    top: tuple[tuple[Any, float], ...] = ()
    error: str | None = None


@dataclass(frozen=True, slots=True)
class _Scored:
    probabilities: Floats
    known: bool = False
    error: str | None = None


class Model:
    def __init__(self, contents: Contents, extractor: Extractor) -> None:
        self.contents, self.extractor = contents, extractor
        needed = contents.state.learners
        self.kept = [each for each in contents.learners if each.spec.name in needed]
        extractor.keep_only(self.kept)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        engine: str = "auto",
        modules: Iterable[Any] = (),
    ) -> "Model":
        contents = read_model(Path(path))
        learners = with_modules(contents.learners, modules)
        return cls(replace(contents, learners=learners), Extractor(engine))

    def save(self, path: str | os.PathLike[str]) -> None:
        learners = [portable(learner) for learner in self.contents.learners]
        write_model(replace(self.contents, learners=learners), Path(path))

    def probabilities(self, sources: Sequence[Source]) -> Iterator[Floats]:
        """One row a picture; a picture that cannot be read is an error."""
        for position, scored in enumerate(self._score(sources)):
            if scored.error:
                name = describe(sources[position], position)
                raise PictureError(f"{name}: {scored.error}")
            yield scored.probabilities

    def identify(self, sources: Sequence[Source], top: int) -> Iterator[Identification]:
        """One answer a picture, readable or not."""
        if top < 1:
            raise ManywayError(f"top must be at least 1; got {top}.")
        for scored, source in zip(self._score(sources), sources, strict=True):
            if scored.error:
                yield Identification(path=path_of(source), error=scored.error)
                continue
            best = top_columns(scored.probabilities[None], top)[0]
            labels = self.contents.labels[best].tolist()
            chances = scored.probabilities[best].tolist()
            yield Identification(
                path=path_of(source),
                label=labels[0],
                probability=chances[0],
                known=scored.known,
                top=tuple(zip(labels, chances, strict=True)),
            )

    def _score(self, sources: Sequence[Source]) -> Iterator[_Scored]:
        state = self.contents.state
        stream = self.extractor.stream(sources, self.kept)
        stream = track(stream, "Classifying", len(sources))
        while block := list(islice(stream, _BLOCK)):
            answers: Iterator[Any] = iter(())
            if read := [each for each in block if not each.error]:
                features = {
                    learner.spec.name: np.stack([each.features[at] for each in read])
                    for at, learner in enumerate(self.kept)
                }
                answers = zip(*state.score(features), strict=True)
            for each in block:
                if each.error:
                    yield _Scored(np.zeros(0), error=each.error)
                else:
                    probabilities, familiarity = next(answers)
                    yield _Scored(probabilities, bool(familiarity >= state.threshold))
