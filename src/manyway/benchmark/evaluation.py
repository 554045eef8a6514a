"""Scoring a model's answers against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from manyway.errors import ManywayError, warn
from manyway.fitting.model import Model
from manyway.images.labelled import Labelled

BINS = 15


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Rates are fractions of ``images``: the pictures read whose class is enrolled."""

    accuracy: float
    top5: float
    ece: float
    known: float
    classes: int
    images: int
    unreadable: int
    not_enrolled: int


def evaluate(model: Model, queries: Labelled) -> Evaluation:
    enrolled = set(label_names(model))
    pairs = list(zip(queries.paths, queries.labels, strict=True))
    scored = [(path, label) for path, label in pairs if label in enrolled]
    strangers = sorted(set(queries.labels) - enrolled)
    if not scored:
        raise ManywayError(
            f"the model has none of these classes, such as {strangers[0]!r}; its own "
            f"are named like {min(enrolled)!r}."
        )
    if strangers:
        warn(
            f"not scored: {len(pairs) - len(scored)} pictures of classes that the "
            f"model lacks, such as {strangers[0]!r}."
        )
    rows, classes = [], set()
    answers = model.identify([path for path, _ in scored], top=5)
    for answer, (path, label) in zip(answers, scored, strict=True):
        if answer.error:
            warn(f"not scored: {path}: {answer.error}")
            continue
        top = [str(each) for each, _ in answer.top]
        rows.append((top[0] == label, label in top, answer.probability, answer.known))
        classes.add(label)
    if not rows:
        raise ManywayError("no picture could be read.")
    right, near, confidence, known = np.array(rows, float).T
    return Evaluation(
        accuracy=float(right.mean()),
        top5=float(near.mean()),
        ece=calibration_error(confidence, right),
        known=float(known.mean()),
        classes=len(classes),
        images=len(rows),
        unreadable=len(scored) - len(rows),
        not_enrolled=len(pairs) - len(scored),
    )


def label_names(model: Model) -> Sequence[str]:
    """The model's labels as folders and tables spell them."""
    return [str(label) for label in model.contents.labels.tolist()]


def calibration_error(confidence: ArrayLike, right: ArrayLike) -> float:
    """The gap between confidence and accuracy, averaged over equal bins."""
    gaps = np.subtract(confidence, right, dtype=float)
    totals = np.histogram(confidence, BINS, (0, 1), weights=gaps)[0]
    return float(abs(totals).sum() / len(gaps))
