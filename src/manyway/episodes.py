"""Drawing few-shot tasks from a labelled collection."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from manyway.arrays import Floats, Ints
from manyway.errors import ManywayError

Rule = Literal["uniform", "alphabet", "hierarchy"]
_FEWEST_WAYS, _MOST_WAYS, _MOST_LEAVES = 5, 50, 392


@dataclass(frozen=True)
class Episode:
    """Rows of a collection, class by class, with labels counted from zero."""

    classes: Ints
    support: Ints
    labels: Ints
    queries: Ints
    truth: Ints


class Sampler(Protocol):
    def draw(self, random: np.random.Generator) -> Episode: ...


class FixedWays:
    """Episodes of one size. ``members`` has each class's rows."""

    def __init__(
        self, members: Sequence[Ints], ways: int, shots: int, queries: int
    ) -> None:
        self._members, self._shape = members, (ways, shots, queries)
        self._eligible = large_enough(members, shots + queries)
        if len(self._eligible) < ways:
            raise ManywayError(
                f"{ways}-way episodes need {ways} classes of {shots + queries} "
                f"pictures ({shots} shots, {queries} queries); found "
                f"{len(self._eligible)}. Ask for fewer ways, shots or queries."
            )

    def draw(self, random: np.random.Generator) -> Episode:
        ways, shots, queries = self._shape
        classes = random.choice(self._eligible, ways, replace=False)
        return _deal(self._members, classes, np.full(ways, shots), queries, random)


class MetaDataset:
    """Meta-Dataset's episodes: 5 to 50 ways, and uneven shots.

    ``places`` has the folders above each class, which the two special rules need.
    """

    def __init__(
        self,
        members: Sequence[Ints],
        places: Sequence[Sequence[str]] = (),
        rule: Rule = "uniform",
    ) -> None:
        self._members, self._rule = members, rule
        self._groups = _groups(places or [()] * len(members), rule)
        if not self._groups:
            where = "" if rule == "uniform" else f" in one folder, for the {rule} rule"
            raise ManywayError(f"Meta-Dataset's episodes need five classes{where}.")
        if min(map(len, members)) < 2:
            raise ManywayError("Meta-Dataset's episodes need two pictures a class.")

    def draw(self, random: np.random.Generator) -> Episode:
        group = self._groups[random.integers(len(self._groups))]
        ways = min(_MOST_WAYS, len(group))
        if self._rule != "hierarchy":
            ways = int(random.integers(_FEWEST_WAYS, ways + 1))
        classes = random.choice(group, ways, replace=False)
        sizes = np.array([len(self._members[each]) for each in classes])
        tilts = random.uniform(np.log(0.5), np.log(2), ways)
        shots, queries = uneven_shots(sizes, random.random(), tilts)
        return _deal(self._members, classes, shots, queries, random)


def uneven_shots(sizes: Ints, fullness: float, tilts: Floats) -> tuple[Ints, int]:
    """Each class's shots, and the queries a class, from Meta-Dataset's β and u."""
    queries = min(10, int(sizes.min()) // 2)
    spare = sizes - queries
    budget = min(500, np.floor(fullness * np.minimum(100, spare) + 1).sum())
    shares = sizes * np.exp(tilts)
    shots = np.floor(shares * (budget - len(sizes)) / shares.sum()).astype(int) + 1
    return np.minimum(shots, spare), queries


def members_of(labels: Ints) -> list[Ints]:
    """Each class's rows."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.cumsum(np.bincount(labels))[:-1])


def large_enough(members: Sequence[Ints], pictures: int) -> Ints:
    return np.flatnonzero([len(each) >= pictures for each in members])


def _groups(places: Sequence[Sequence[str]], rule: Rule) -> list[list[int]]:
    """The sets of classes that an episode may come from."""
    below: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, place in enumerate(places):
        depths = {
            "uniform": [0],
            "alphabet": [len(place)] if place else [],
            "hierarchy": list(range(len(place) + 1)),
        }
        for depth in depths[rule]:
            below[tuple(place[:depth])].append(index)
    most = _MOST_LEAVES if rule == "hierarchy" else len(places)
    return [each for each in below.values() if _FEWEST_WAYS <= len(each) <= most]


def _deal(
    members: Sequence[Ints],
    classes: Ints,
    shots: Ints,
    queries: int,
    random: np.random.Generator,
) -> Episode:
    drawn = [
        random.choice(members[each], count + queries, replace=False)
        for each, count in zip(classes, shots, strict=True)
    ]
    labels = np.arange(len(classes))
    return Episode(
        classes=classes,
        support=np.concatenate([rows[queries:] for rows in drawn]),
        labels=labels.repeat(shots),
        queries=np.concatenate([rows[:queries] for rows in drawn]),
        truth=labels.repeat(queries),
    )
