"""What a benchmark is run on: collections, and series of episodes drawn from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from manyway.arrays import Ints
from manyway.episodes import Episode, FixedWays, MetaDataset, Rule, Sampler, members_of
from manyway.errors import ManywayError, some_of
from manyway.files import fingerprint
from manyway.images.labelled import Labelled

_MANY_WAYS = 160


@dataclass(frozen=True, eq=False)
class Domain:
    """A collection whose classes are numbered in the order of their names."""

    name: str
    paths: Sequence[Path]
    labels: Ints
    classes: Sequence[str]
    places: Sequence[Sequence[str]]
    rule: Rule = "uniform"

    @classmethod
    def of(cls, name: str, found: Labelled, rule: Rule = "uniform") -> Domain:
        # A picture listed twice could be drawn as both support and query.
        labelled = dict(zip(found.paths, found.labels, strict=True))
        classes = sorted(set(labelled.values()))
        number = {label: at for at, label in enumerate(classes)}
        labels = np.array([number[label] for label in labelled.values()])
        places = [found.taxonomy.get(label, ()) for label in classes]
        return cls(name, list(labelled), labels, classes, places, rule)

    @cached_property
    def members(self) -> list[Ints]:
        return members_of(self.labels)

    @cached_property
    def key(self) -> str:
        return fingerprint(self.paths, self.labels.tobytes(), self.places, self.rule)

    def check_novel(self, known: Iterable[str], role: str) -> None:
        if both := sorted(set(known).intersection(self.classes)):
            raise ManywayError(
                f"{self.name} has {role} classes among its own: {some_of(both)}."
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class Cell:
    """Episodes that every method meets. Without ``ways``, they are Meta-Dataset's."""

    domain: Domain
    ways: int | None = None
    shots: int = 5
    queries: int = 15
    episodes: int | None = None
    seed: int = 0

    @cached_property
    def sampler(self) -> Sampler:
        domain = self.domain
        try:
            if self.ways is None:
                return MetaDataset(domain.members, domain.places, domain.rule)
            return FixedWays(domain.members, self.ways, self.shots, self.queries)
        except ManywayError as error:
            raise ManywayError(f"{domain.name}: {error}") from error

    @property
    def count(self) -> int:
        return self.episodes or (600 if (self.ways or 0) < _MANY_WAYS else 80)

    @property
    def shape(self) -> tuple[int, ...]:
        """What fixes the episodes, besides the domain."""
        return (
            self.seed,
            *((self.ways, self.shots, self.queries) if self.ways else ()),
        )

    def episode(self, number: int) -> Episode:
        return self.sampler.draw(np.random.default_rng([*self.shape, number]))
