"""The AS3 study's collections and its three kinds of learner, all kept in a folder."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from common import deal_classes, whole_set

from manyway.arrays import unit
from manyway.benchmark.cells import Domain
from manyway.files import replacing
from manyway.fitting.embedding import embed
from manyway.fitting.views import views_of
from manyway.heads.source import ArraySource, View
from manyway.images.labelled import Labelled
from manyway.learners.extractor import Extractor
from manyway.learners.names import embed_names
from manyway.learners.pool import DINOV2, MOBILENET, as_backbones
from manyway.selection.base_classes import select_classes
from manyway.training.domains import train_domain
from manyway.training.runs import run_domains
from manyway.training.settings import DomainTraining

# Shares of base and test classes. All of Omniglot would swamp the other three.
BASE = {
    "cars": (0.7, 0.3),
    "flowers": (0.7, 0.3),
    "tiny-imagenet": (0.7, 0.3),
    "omniglot": (0.24, 0.2),
}
UNSEEN = ["grocery", "caltech"]
# Small, since each must embed 29,000 pictures.
PRETRAINED = [
    f"{DINOV2}@112",
    MOBILENET,
    "resnet18.a1_in1k@112",
]
# Under the light learners and the centroids. DINOv2 leaves two domains no errors.
FROZEN = MOBILENET
# Pictures of each test class that select base classes, and are in no task.
RESERVED = 2
_LIGHT_BATCH, _LIGHT_PASSES, _LIGHT_WIDTH = 128, 15, 256
_RESNET_BATCH = 32


@dataclass(frozen=True)
class Collections:
    base: dict[str, Domain]
    tested: dict[str, Domain]
    reserved: dict[str, Domain]

    @property
    def base_classes(self) -> list[tuple[str, int]]:
        return [(k, at) for k, d in self.base.items() for at in range(len(d.classes))]


@cache
def collections() -> Collections:
    found = Collections({}, {}, {})
    for name in [*BASE, *UNSEEN]:
        base, test = deal_classes(whole_set(name), *BASE.get(name, (0, 1)))
        if name in BASE:
            found.base[name] = Domain.of(name, base)
        members = Domain.of(name, test).members
        for part, span in [
            (found.reserved, slice(RESERVED)),
            (found.tested, slice(RESERVED, None)),
        ]:
            rows = np.concatenate([each[span] for each in members])
            paths, labels = (
                [each[r] for r in rows] for each in (test.paths, test.labels)
            )
            rule = "alphabet" if name == "omniglot" else "uniform"
            part[name] = Domain.of(name, Labelled(paths, labels, test.taxonomy), rule)
    return found


def kept(path: Path, make) -> np.ndarray:
    if not path.exists():
        with replacing(path) as draft:
            np.save(draft, make())
    return np.load(path)


@cache
def learner_of(name):
    return as_backbones(name)[0].learner


def features(folder: Path, name, domain: Domain) -> np.ndarray:
    """A learner's usual embedding of a domain's pictures."""
    learner = learner_of(name)

    def make():
        return views_of([learner])[0].take(
            embed(domain.paths, [learner], extractor())[0]
        )

    return kept(folder / f"{learner.key[:12]}-{domain.key[:12]}.npy", make)


extractor = cache(Extractor)


def class_vectors(folder: Path, by: str, domain: Domain) -> np.ndarray:
    if by == "name":
        path = folder / f"names-{domain.name}-{len(domain.classes)}.npy"
        return kept(path, lambda: embed_names(domain.classes))
    frozen = unit(features(folder, FROZEN, domain))
    return np.stack([frozen[rows].mean(axis=0) for rows in domain.members])


def selected(
    folder: Path, test: str, by: str, budget: int
) -> dict[str, list[np.ndarray]]:
    """For each surviving domain, the rows of each class taken from it."""
    sets, classes = collections(), collections().base_classes
    chosen = range(len(classes))
    if by != "all":
        kind = "name" if by == "name" else "centroid"
        chosen = select_classes(
            np.concatenate(
                [class_vectors(folder, kind, d) for d in sets.base.values()]
            ),
            np.array([[*sets.base].index(name) for name, _ in classes]),
            class_vectors(folder, kind, sets.reserved[test]),
            budget,
            "random" if by == "random" else "ranking",
            [*sets.tested].index(test),
        )
    taken = {}
    for name, at in (classes[each] for each in chosen):
        taken.setdefault(name, []).append(sets.base[name].members[at])
    return taken


def light_learners(folder: Path, taken):
    """Two layers a domain, on one frozen backbone. Gives a domain's feature source."""
    networks = {}
    for name, members in taken.items():
        frozen = torch.from_numpy(features(folder, FROZEN, collections().base[name]))
        torch.manual_seed(0)
        networks[name] = network = torch.nn.Sequential(
            torch.nn.Linear(frozen.shape[1], _LIGHT_WIDTH),
            torch.nn.ReLU(),
            torch.nn.Linear(_LIGHT_WIDTH, _LIGHT_WIDTH),
        )
        steps = _steps(members, _LIGHT_PASSES, _LIGHT_BATCH)
        settings = DomainTraining(steps=steps, batch=_LIGHT_BATCH)
        train_domain(
            network, lambda rows, _, n=network, x=frozen: n(x[rows]), members, settings
        )

    @torch.no_grad()
    def source(domains: list[Domain]) -> ArraySource:
        frozen = np.concatenate([features(folder, FROZEN, d) for d in domains])
        outputs = {k: n(torch.from_numpy(frozen)).numpy() for k, n in networks.items()}
        views = [
            View(learner=k, name="final", parts=((0, _LIGHT_WIDTH),)) for k in outputs
        ]
        return ArraySource(outputs, views)

    return source


def real_learners(folder: Path, names):
    """The same for backbones, with the priors and costs that a fit gives them."""
    finals = [v for v in views_of([*map(learner_of, names)]) if v.name == "final"]

    def source(domains: list[Domain]) -> ArraySource:
        arrays = {
            view.learner: np.concatenate([features(folder, name, d) for d in domains])
            for name, view in zip(names, finals, strict=True)
        }
        views = [View(**vars(view) | {"parts": ((0, view.width),)}) for view in finals]
        return ArraySource(arrays, views)

    return source


def resnet_folders(output: Path, taken) -> list[Path]:
    return [output / name / name for name in taken]


def train_resnets(output: Path, taken, passes: int):
    histories = {}
    for name, members in taken.items():
        domain, rows = collections().base[name], np.concatenate(members)
        labels = [domain.classes[at] for at in domain.labels[rows]]
        found = {name: Labelled([domain.paths[row] for row in rows], labels)}
        steps = _steps(members, passes, _RESNET_BATCH)
        settings = DomainTraining(steps=steps, restart=steps, batch=_RESNET_BATCH)
        # In a folder apart, since each domain has its own number of steps.
        histories |= run_domains(found, settings, output / name, 84)
    return histories


def _steps(members, passes: int, batch: int) -> int:
    return -(-passes * sum(map(len, members)) // batch)
