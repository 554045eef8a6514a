"""What a model holds, in memory as on disk."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from manyway.arrays import Floats
from manyway.heads.state import ScoringState
from manyway.learners.spec import Learner


@dataclass(frozen=True, slots=True)
class SupportPicture:
    """All that is kept of a picture; ``features`` has a float16 row a learner."""

    label: int
    path: str | None
    digest: bytes
    thumbnail: bytes
    features: Sequence[Floats]


class Support:
    """Support pictures that stay on disk until they are iterated."""

    def __iter__(self) -> Iterator[SupportPicture]:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        # Open files do not pickle; scikit-learn's workers need fitted models to.
        return list, (list(self),)


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What fitting found, for people to read."""

    held_out_pictures: int = 0
    held_out_accuracy: float | None = None
    # Learners that lost the race on a sample, and so have no stored features.
    raced_out: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Contents:
    method: str
    labels: NDArray[Any]
    shots: Sequence[int]
    taxonomy: Sequence[Sequence[str]]
    learners: Sequence[Learner]
    state: ScoringState
    findings: Findings
    support: Iterable[SupportPicture]
