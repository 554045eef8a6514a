"""What a model holds, in memory as on disk."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from manyway.arrays import Bools
from manyway.heads.state import ScoringState
from manyway.images.labelled import Place as Place
from manyway.learners.spec import Learner
from manyway.store.shelf import Shelf

Label = str | int | float


class Picture(NamedTuple):
    """Names a picture; its thumbnail and features are on the shelf."""

    digest: bytes
    path: str | None

    @property
    def id(self) -> str:
        """What users call it by, where it has no path."""
        return self.digest[:8].hex()


@dataclass(frozen=True, slots=True)
class Enrolled:
    """One class. ``field`` pictures set its confidence but teach it nothing."""

    place: Place = ()
    pictures: tuple[Picture, ...] = ()
    field: tuple[Picture, ...] = ()

    @property
    def digests(self) -> set[bytes]:
        return {picture.digest for picture in self.pictures}


Classes = Mapping[Label, Enrolled]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How the model was asked for, so that it can be fitted again."""

    method: str
    seed: int | None
    # Each is a timm name, or the name of a stored learner.
    pool: Sequence[str]
    # Learners that lost the race on a sample, and so have no stored features.
    raced_out: Sequence[str] = ()
    preset: str = "default"
    # The ids of the pictures that gave a backbone a gradient; they are never held out.
    taught: Sequence[str] = ()
    notes: Sequence[str] = ()

    def was_taught(self, pictures: Sequence[Picture]) -> Bools | None:
        ids = set(self.taught)
        return np.array([each.id in ids for each in pictures]) if ids else None


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What the last fit of the head found, and how much has changed since."""

    fitted_pictures: int
    changed_pictures: int = 0
    near_duplicates: int = 0
    held_out_pictures: int = 0
    held_out_accuracy: float | None = None
    strangers_caught: float | None = None
    # Whether those held-out pictures were field pictures rather than support.
    from_field: bool = False
    remark: str = ""


@dataclass(frozen=True, kw_only=True)
class Contents:
    """``classes`` is sorted by label, the order of every array in ``state``."""

    recipe: Recipe
    classes: Classes
    label_type: str
    learners: Sequence[Learner]
    state: ScoringState
    findings: Findings
    shelf: Shelf
    # What the method needs from outside the task, such as URT's weights.
    assets: Mapping[str, bytes] = field(default_factory=dict, repr=False)

    @cached_property
    def labels(self) -> NDArray[Any]:
        return np.array(list(self.classes), self.label_type)

    @cached_property
    def enrolled(self) -> list[Enrolled]:
        return list(self.classes.values())

    @cached_property
    def kept(self) -> list[Learner]:
        """The learners that predicting needs."""
        needed = self.state.learners
        return [each for each in self.learners if each.spec.name in needed]

    @cached_property
    def support_digests(self) -> set[bytes]:
        return {picture.digest for each in self.enrolled for picture in each.pictures}

    def shots(self, label: Label) -> int:
        return len(self.classes[label].pictures) if label in self.classes else 0

    def shelved(self) -> Iterator[tuple[tuple[bytes, str], bytes]]:
        """What the shelf has of the pictures that are still in a class."""
        return self.shelf.items(digests_of(self.enrolled), self.learners)


def digests_of(classes: Sequence[Enrolled]) -> dict[bytes, None]:
    """Each distinct picture's digest, in order."""
    return dict.fromkeys(
        picture.digest for each in classes for picture in each.pictures + each.field
    )
