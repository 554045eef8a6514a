"""From labelled collections and a new task to the base classes worth training on."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from manyway.arrays import Floats, blocks, group_sums, unit
from manyway.errors import ManywayError, some_of, warn
from manyway.fitting.enrolment import Enrolment
from manyway.images.labelled import Labelled
from manyway.learners.extractor import Extractor
from manyway.learners.names import DEFAULT_ENCODER, embed_names
from manyway.learners.pool import DINOV2, as_backbones, resolve_all
from manyway.selection.base_classes import check_request, choose_classes, drop_domains

SHARES = ("chosen, of its classes", "kept, of its classes", "of all classes kept")


@dataclass(frozen=True)
class Taken:
    """How many classes a domain has, were chosen, and stay after the drop rule."""

    domain: str
    classes: int
    chosen: int
    kept: int


@dataclass(frozen=True)
class ClassSelection:
    # Labelled DOMAIN/class.
    pictures: list[tuple[Path, str]]
    taken: list[Taken]

    @property
    def kept(self) -> int:
        return sum(each.kept for each in self.taken)

    @property
    def shares(self) -> Floats:
        """A row for each domain, and a column for each of ``SHARES``."""
        return np.array(
            [
                (
                    each.chosen / each.classes,
                    each.kept / each.classes,
                    each.kept / self.kept,
                )
                for each in self.taken
            ]
        )


def select_from(
    domains: Mapping[str, Labelled],
    novel: Labelled,
    budget: int,
    *,
    by: str = "name",
    mode: str = "ranking",
    encoder: str | None = None,
    learner: str | None = None,
    engine: str = "auto",
    seed: int = 0,
) -> ClassSelection:
    """Choose among the domains' classes. By name, ``novel`` needs only its labels."""
    _check_comparison(by, novel, encoder, learner)
    count = sum(len(set(each.labels)) for each in domains.values())
    check_request(count, budget, mode, seed)
    collections = [*domains.values(), novel]
    vectors: list[Floats]
    if mode == "random":
        vectors = [np.empty((len(set(each.labels)), 0)) for each in collections]
    elif by == "name":
        for title, each in [*domains.items(), ("the novel classes", novel)]:
            _warn_if_numbered(title, _classes(each))
        vectors = _name_vectors(collections, encoder or DEFAULT_ENCODER)
    else:
        learners = resolve_all(as_backbones(learner or DINOV2))
        extractor, vectors = Extractor(engine), []
        for at, each in enumerate(collections):
            enrolment = Enrolment(each.paths, learners, extractor)
            collections[at], centroids = _centroids(each, enrolment)
            vectors.append(centroids)

    bases = dict(zip(domains, collections, strict=False))
    labels = [f"{name}/{c}" for name, each in bases.items() for c in _classes(each)]
    owners = np.repeat(np.arange(len(bases)), [len(each) for each in vectors[:-1]])
    # Classes with no readable picture may have left fewer than the budget.
    budget = min(budget, len(labels))
    chosen = choose_classes(
        np.concatenate(vectors[:-1]), vectors[-1], budget, mode, seed
    )
    kept = drop_domains(chosen, owners)

    wanted = {labels[index] for index in kept}
    pictures = [
        (path, full)
        for name, each in bases.items()
        for path, label in zip(each.paths, each.labels, strict=True)
        if (full := f"{name}/{label}") in wanted
    ]
    counts = [
        np.bincount(each, minlength=len(bases)).tolist()
        for each in (owners, owners[chosen], owners[kept])
    ]
    return ClassSelection(pictures, list(map(Taken, bases, *counts, strict=False)))


def _check_comparison(
    by: str, novel: Labelled, encoder: str | None, learner: str | None
) -> None:
    if by not in {"name", "centroid"}:
        raise ManywayError(f"classes are compared by name or centroid; got {by!r}.")
    if by == "name" and learner:
        raise ManywayError("--learner compares pictures. Add --by centroid.")
    if by == "centroid" and encoder:
        raise ManywayError("--encoder compares names. Give --by name.")
    if by == "centroid" and not novel.paths:
        raise ManywayError(
            "a list of names has no centroids. Give the novel classes' pictures, or "
            "--by name."
        )


def _classes(collection: Labelled) -> list[str]:
    return sorted(set(collection.labels))


def _warn_if_numbered(title: str, names: Sequence[str]) -> None:
    """Warn if most names have no letters, or differ from another only in digits."""
    own = {name.rpartition("/")[2] for name in names}
    stems = {
        name: re.sub(r"[\W\d_]", "", name) for name in own if re.search(r"\d", name)
    }
    uses = Counter(stems.values())
    numbered = sorted(
        name for name, stem in stems.items() if not stem or uses[stem] > 1
    )
    if 2 * len(numbered) > len(own):
        warn(
            f"{title}: names such as {some_of(numbered, 2)} mean nothing to a text "
            "encoder. Use --by centroid."
        )


def _name_vectors(collections: Sequence[Labelled], encoder: str) -> list[Floats]:
    names = [_classes(each) for each in collections]
    vectors = embed_names([name for each in names for name in each], encoder)
    return np.split(vectors, np.cumsum([len(each) for each in names[:-1]]))


def _centroids(collection: Labelled, enrolment: Enrolment) -> tuple[Labelled, Floats]:
    """The pictures that could be read, and the direction of each class's mean."""
    enrolment.report_faults()
    labels = np.array(collection.labels)
    rows = enrolment.usable(np.unique(labels, return_inverse=True)[1])
    classes, groups = np.unique(labels[rows], return_inverse=True)
    final = enrolment.views[0]
    sums = np.zeros((len(classes), final.width))
    for block in blocks(len(rows)):
        features = unit(enrolment.read(final, rows[block]))
        sums += group_sums(features, groups[block], len(classes))
    return Labelled(
        [collection.paths[row] for row in rows], labels[rows].tolist()
    ), sums
