"""What a model says of new pictures. It needs no torch, SciPy or scikit-learn."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count, islice, tee
from typing import Any, Protocol

import numpy as np

from manyway.arrays import Bools, Floats, Ints, top_columns
from manyway.errors import ManywayError, PictureError, stop_if_strict
from manyway.fitting.evidence import Evidence, nearest_support
from manyway.heads.confidence import shortlist
from manyway.images.pictures import Source, describe, path_of
from manyway.learners.extractor import Embedded, Extractor
from manyway.learners.passes import Early
from manyway.progress import track
from manyway.rates import COVERAGE, FALSE_REJECT
from manyway.store.contents import Contents, Place
from manyway.threads import beside_backbones

_BLOCK = 64
# A picture is scored again among others, and must not then fall short of being sure.
_ROUNDING = 1e-4


class Counted(Protocol):
    """Pictures that are counted beforehand, but need not be held all at once."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Source]: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Identification:
    """The answer for one picture. If it was not read, ``error`` says why."""

    path: str | None
    label: Any = None
    probability: float | None = None
    known: bool = False
    top: tuple[tuple[Any, float], ...] = ()
    error: str | None = None
    familiarity: float | None = None
    shortlist: tuple[Any, ...] = ()
    coarse: str | None = None
    evidence: tuple[Evidence, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Question:
    """How full an answer is wanted, and at which rates."""

    top: int = 5
    false_reject: float = FALSE_REJECT
    coverage: float = COVERAGE
    evidence: int = 0

    def __post_init__(self) -> None:
        for name, allowed, wanted in [
            ("top", self.top >= 1, "at least 1"),
            ("evidence", self.evidence >= 0, "at least 0"),
            ("false_reject", 0 <= self.false_reject < 1, "a fraction, such as 0.05"),
            ("coverage", 0 < self.coverage < 1, "a fraction below 1, such as 0.9"),
        ]:
            if not allowed:
                raise ManywayError(
                    f"{name} must be {wanted}; got {getattr(self, name)}."
                )


class Answerer:
    """Answers one question from features."""

    def __init__(self, contents: Contents, question: Question) -> None:
        self._contents, self._question = contents, question
        confidence = contents.state.confidence
        self._threshold = confidence.threshold(question.false_reject)
        self._least_chance = confidence.least_chance(question.coverage)

    def answer(
        self, features: Mapping[str, Floats], paths: Iterable[str | None]
    ) -> Iterator[Identification]:
        labels, question = self._contents.labels, self._question
        probabilities, familiarities = self._contents.state.score(features)
        bests = top_columns(probabilities, question.top)
        evidence = nearest_support(
            self._contents, features, probabilities, question.evidence
        )
        for row, path in enumerate(paths):
            chances, best = probabilities[row], bests[row]
            top = tuple(zip(labels[best].tolist(), chances[best].tolist(), strict=True))
            listed = shortlist(chances, question.coverage, self._least_chance)
            yield Identification(
                path=path,
                label=top[0][0],
                probability=top[0][1],
                known=bool(familiarities[row] >= self._threshold),
                top=top,
                familiarity=float(familiarities[row]),
                shortlist=tuple(labels[listed].tolist()),
                coarse=self._coarse(chances, int(best[0])),
                evidence=evidence[row],
            )

    def _coarse(self, chances: Floats, best: int) -> str | None:
        """The innermost folder that is sure, where the class itself is not."""
        place, sure = self._contents.enrolled[best].place, self._question.coverage
        while place and chances[best] < sure:
            members = self._members[place]
            if len(members) < len(chances) and chances[members].sum() >= sure:
                return "/".join(place)
            place = place[:-1]
        return None

    @cached_property
    def _members(self) -> dict[Place, Ints]:
        members = defaultdict(list)
        for index, each in enumerate(self._contents.enrolled):
            for depth in range(len(each.place)):
                members[each.place[: depth + 1]].append(index)
        return {place: np.array(indices) for place, indices in members.items()}


def identify(
    contents: Contents,
    extractor: Extractor,
    sources: Counted,
    question: Question,
) -> Iterator[Identification]:
    """One answer a picture, readable or not."""
    answerer = Answerer(contents, question)
    for block, features in _embedded(contents, extractor, sources, question):
        paths = [path_of(source) for _, source, error in block if not error]
        with beside_backbones():
            answers = iter(list(answerer.answer(features, paths)) if paths else [])
        for position, source, error in block:
            if error:
                stop_if_strict(f"{describe(source, position)}: {error}")
            yield (
                Identification(path=path_of(source), error=error)
                if error
                else next(answers)
            )


def probabilities(
    contents: Contents, extractor: Extractor, sources: Counted
) -> Iterator[Floats]:
    """One row a picture; a picture that cannot be read is an error."""
    for block, features in _embedded(contents, extractor, sources, Question()):
        for position, source, error in block:
            if error:
                raise PictureError(f"{describe(source, position)}: {error}")
        with beside_backbones():
            rows = contents.state.score(features)[0]
        yield from rows


def features_for(
    contents: Contents,
    extractor: Extractor,
    sources: Iterable[Source],
    question: Question,
) -> Iterator[Embedded]:
    """What answering needs of each picture, which for an easy one is one learner's."""
    shortcut, early = contents.state.shortcut, None
    # Evidence compares every learner's features.
    if shortcut and not question.evidence:
        stage = contents.state.first_stage(shortcut)

        def suffices(rows: Floats) -> Bools:
            with beside_backbones():
                return shortcut.is_sure(
                    *stage.score({shortcut.learner: rows}), _ROUNDING
                )

        early = Early(shortcut.learner, suffices)
    return extractor.stream(sources, contents.kept, early=early)


def _embedded(
    contents: Contents, extractor: Extractor, sources: Counted, question: Question
) -> Iterator[tuple[list[tuple[int, Source, str | None]], dict[str, Floats]]]:
    """Blocks of (position, source, error), with the features of those read."""
    ahead, behind = tee(sources)
    stream = track(
        features_for(contents, extractor, ahead, question), "Classifying", len(sources)
    )
    results = zip(stream, count(), behind, strict=False)
    while block := list(islice(results, _BLOCK)):
        read = [each.features for each, _, _ in block if not each.error]
        features = {
            learner.spec.name: np.array([each[at] for each in read])
            for at, learner in enumerate(contents.kept)
        }
        yield [(at, source, each.error) for each, at, source in block], features
