"""What to fix in the support: labels, duplicates, confused classes and thin ones."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from manyway.arrays import Floats, Ints, blocks, softmax
from manyway.fitting.methods import method_of
from manyway.fitting.outcomes import Confusion, Outcomes
from manyway.fitting.shelved import task_of
from manyway.heads.likeness import BURST, Likeness, merge_bursts
from manyway.heads.task import Task
from manyway.progress import track
from manyway.store.contents import Contents, Picture


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """A support picture, and the class that it is in."""

    id: str
    path: str | None
    label: Any


@dataclass(frozen=True, kw_only=True)
class Suspect(Sighting):
    """One that the model puts in another class when it is held out."""

    probability: float
    suggested: Any
    suggested_probability: float


@dataclass(frozen=True, kw_only=True)
class Duplicate:
    pictures: tuple[Sighting, Sighting]
    identical: bool


@dataclass(frozen=True, kw_only=True)
class Need:
    """A class that another photo would help. ``distinct`` counts a burst once."""

    label: Any
    images: int
    distinct: int
    held_out_accuracy: float | None


@dataclass(frozen=True, kw_only=True)
class Audit:
    """Each list has the most pressing first."""

    mislabelled: list[Suspect]
    duplicates: list[Duplicate]
    confused: list[Confusion]
    needs_photos: list[Need]
    outcomes: Outcomes = field(repr=False, compare=False)

    def as_dict(self, top: int | None = None) -> dict[str, Any]:
        lists = {name: rows for name, rows in vars(self).items() if name != "outcomes"}
        return {name: list(map(asdict, rows[:top])) for name, rows in lists.items()}


@dataclass(frozen=True)
class _Verdicts:
    """For each picture, once held out; ``guess`` is -1 for one that cannot be."""

    guess: Ints
    confidence: Floats
    own_chance: Floats


def audit(contents: Contents) -> Audit:
    classes = [each.pictures for each in contents.enrolled]
    pictures = [picture for each in classes for picture in each]
    task = task_of(classes, contents.shelf, contents.learners)
    likeness = Likeness.of(task)
    leaders = likeness.bursts()
    firsts, burst_of = np.unique(leaders, return_inverse=True)
    distinct = merge_bursts(task, leaders)
    verdicts = _hold_each_out(contents, distinct)
    tried = np.flatnonzero(verdicts.guess >= 0)
    outcomes = Outcomes(
        contents=contents,
        pictures=[pictures[at] for at in firsts[tried]],
        shelf=contents.shelf,
        truth=distinct.labels[tried],
        guess=verdicts.guess[tried],
        confidence=verdicts.confidence[tried],
    )

    def sighting(at: int) -> dict[str, Any]:
        label = contents.labels.item(task.labels[at])
        return {"id": pictures[at].id, "path": pictures[at].path, "label": label}

    doubted = np.isin(burst_of, tried[~outcomes.right]).nonzero()[0]
    doubted = doubted[np.argsort(verdicts.own_chance[burst_of[doubted]], kind="stable")]
    singles = np.flatnonzero(distinct.counts == 1)
    rivals, closeness = _nearest_classes(contents, singles)
    return Audit(
        mislabelled=[
            Suspect(
                **sighting(at),
                probability=float(verdicts.own_chance[burst]),
                suggested=contents.labels.item(verdicts.guess[burst]),
                suggested_probability=float(verdicts.confidence[burst]),
            )
            for at, burst in zip(doubted.tolist(), burst_of[doubted], strict=True)
        ],
        duplicates=[
            Duplicate(
                pictures=(Sighting(**sighting(a)), Sighting(**sighting(b))),
                identical=pictures[a].digest == pictures[b].digest,
            )
            for a, b in _twins_across_classes(likeness, pictures)
        ],
        confused=outcomes.confusions(list(zip(singles, rivals, strict=True))),
        needs_photos=_needs(contents, distinct, verdicts, singles, closeness),
        outcomes=outcomes,
    )


def _hold_each_out(contents: Contents, task: Task) -> _Verdicts:
    count, state = len(task.labels), contents.state
    verdicts = _Verdicts(np.full(count, -1), np.zeros(count), np.zeros(count))
    trials = method_of(contents).try_each(state.terms, task)
    total = int(task.counts[task.counts > 1].sum())
    for fold, logits in track(trials, "Auditing", total, lambda trial: len(trial[0])):
        chances = softmax(logits.astype(np.float64) / state.confidence.temperature)
        verdicts.guess[fold] = chances.argmax(axis=1)
        verdicts.confidence[fold] = chances.max(axis=1)
        verdicts.own_chance[fold] = chances[np.arange(len(fold)), task.labels[fold]]
    return verdicts


def _twins_across_classes(
    likeness: Likeness, pictures: Sequence[Picture]
) -> list[tuple[int, int]]:
    labels = likeness.labels
    distances = {
        (a, b): distance
        for a, b, distance in likeness.pairs(np.arange(len(labels)), BURST / 2)
        if labels[a] != labels[b]
    }
    # A picture in very many classes leaves no room round it to judge nearness by.
    first: dict[bytes, int] = {}
    for at, picture in enumerate(pictures):
        if first.setdefault(picture.digest, at) != at:
            distances[first[picture.digest], at] = -1
    return sorted(distances, key=distances.__getitem__)


def _nearest_classes(contents: Contents, classes: Ints) -> tuple[Ints, Floats]:
    state = contents.state
    nearest, closeness = np.zeros_like(classes), np.zeros(len(classes))
    for block in blocks(len(classes), 256):
        scores = state.resemblance([t.means[classes[block]] for t in state.terms])
        scores[np.arange(len(scores)), classes[block]] = -np.inf
        nearest[block], closeness[block] = scores.argmax(axis=1), scores.max(axis=1)
    return nearest, closeness


def _needs(
    contents: Contents,
    task: Task,
    verdicts: _Verdicts,
    singles: Ints,
    closeness: Floats,
) -> list[Need]:
    """One more photo removes about one part in ``shots + 1`` of a class's errors."""
    tried = verdicts.guess >= 0
    labels = task.labels[tried]
    usual = 1 - verdicts.own_chance[tried].mean() if tried.any() else 0.5
    misses = np.bincount(labels, 1 - verdicts.own_chance[tried], task.classes)
    errors = (misses + usual) / (task.counts + 1)
    # A lone picture cannot be tested; it is in danger as far as another class is near.
    errors[singles] = usual + (1 - usual) * closeness.clip(0, 1)
    right = np.bincount(labels, verdicts.guess[tried] == labels, task.classes)
    return [
        Need(
            label=contents.labels.item(at),
            images=len(contents.enrolled[at].pictures),
            distinct=(distinct := int(task.counts[at])),
            held_out_accuracy=float(right[at] / distinct) if distinct > 1 else None,
        )
        for at in np.argsort(-errors / (task.counts + 1), kind="stable")
    ]
