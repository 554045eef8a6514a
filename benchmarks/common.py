"""The evaluation sets, their splits, and reporting."""

import multiprocessing
import os
import warnings
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import stats

import manyway
from manyway.images.labelled import Labelled, find_labelled
from manyway.learners.pool import DINOV2

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("MANYWAY_DATA", ROOT.parent / "shared" / "data"))
PHOTO_SETS = ["cars", "grocery", "flowers", "caltech", "tiny-imagenet"]
SETS = [*PHOTO_SETS, "omniglot"]

warnings.filterwarnings("ignore", module="torch|timm")


@dataclass(frozen=True)
class Split:
    """Support and query pictures, by class."""

    support: dict[str, list[Path]]
    query: dict[str, list[Path]]

    def cut(self, shots: int | None = None, classes: list[str] | None = None):
        classes = classes or list(self.support)
        return Split(
            {label: self.support[label][:shots] for label in classes},
            {label: self.query[label] for label in classes},
        )

    def right(self, model) -> np.ndarray:
        """Fit a model, and say which queries it gets right."""
        paths, labels = flatten(self.query)
        return model.fit(*flatten(self.support)).predict(paths) == labels


def by_class(folder: Path) -> dict[str, list[Path]]:
    found, classes = find_labelled([folder]), defaultdict(list)
    for path, label in zip(found.paths, found.labels, strict=True):
        classes[label].append(path)
    return dict(classes)


def flatten(classes: dict[str, list[Path]]) -> tuple[list[Path], np.ndarray]:
    paths = [path for pictures in classes.values() for path in pictures]
    return paths, np.repeat(list(classes), [len(each) for each in classes.values()])


def load_split(name: str, seed: int = 0) -> Split:
    """Seed 0 is the set as given; any other deals each class's pictures afresh."""
    split = Split(by_class(DATA / name / "support"), by_class(DATA / name / "query"))
    random = np.random.default_rng(seed)
    for label, support in split.support.items() if seed else ():
        dealt = list(random.permutation(support + split.query[label]))
        split.support[label] = dealt[: len(support)]
        split.query[label] = dealt[len(support) :]
    return split


def whole_set(name: str) -> Labelled:
    """Every picture of a set, whichever part it is in."""
    parts = [DATA / name / part for part in ("support", "query", "extra")]
    return find_labelled(part for part in parts if part.exists())


def only(found: Labelled, classes) -> Labelled:
    wanted = set(classes)
    rows = [row for row, label in enumerate(found.labels) if label in wanted]
    paths, labels = (
        [each[row] for row in rows] for each in (found.paths, found.labels)
    )
    return Labelled(paths, labels, found.taxonomy)


def deal_classes(found: Labelled, *shares: float) -> list[Labelled]:
    """Disjoint parts with these shares of the classes, or of Omniglot's alphabets."""
    groups = defaultdict(list)
    for label in sorted(found.taxonomy):
        groups[label.partition("/")[0]].append(label)
    order = np.random.default_rng(0).permutation(list(groups))
    parts = np.split(order, np.rint(np.cumsum(shares) * len(order)).astype(int))[:-1]
    return [only(found, (c for group in part for c in groups[group])) for part in parts]


def processes(count: int) -> ProcessPoolExecutor:
    """Fresh processes that keep to a core each."""
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    os.environ.setdefault("MANYWAY_THREADS", "1" if count > 1 else str(os.cpu_count()))
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def points(figure, sign: str = "") -> str:
    """One of ``manyway bench``'s figures, with its interval."""
    interval = f" ± {100 * figure['interval']:.1f}" if figure["interval"] else ""
    return f"{100 * figure['mean']:{sign}.1f}{interval}"


def final_features(paths: list[Path]) -> np.ndarray:
    """The baselines' features: DINOv2-S's class token at 224 pixels."""
    embedder = manyway.Embedder(DINOV2).fit()
    ((start, stop),) = embedder.views_[f"{DINOV2}@224/final"]
    return embedder.transform(paths)[:, start:stop].copy()


def with_interval(differences) -> str:
    """The mean of paired differences, in points, with its 95% interval."""
    points = 100 * np.asarray(differences, float)
    if len(points) < 2:
        return f"{points.mean():+.1f}"
    margin = stats.t.ppf(0.975, len(points) - 1) * stats.sem(points)
    return f"{points.mean():+.1f} ± {margin:.1f}"


def row(*cells) -> None:
    """One line of a Markdown table; fractions become percentages."""
    shown = [f"{100 * c:.1f}" if isinstance(c, float) else str(c) for c in cells]
    print("| " + " | ".join(shown) + " |", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))
