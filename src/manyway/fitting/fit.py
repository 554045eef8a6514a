"""From labelled pictures to a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from manyway.errors import ManywayError, warn
from manyway.fitting.enrolment import Enrolment
from manyway.fitting.labels import check_two_classes, encode_labels
from manyway.fitting.methods import method_named
from manyway.fitting.model import Model
from manyway.fitting.race import race
from manyway.heads.calibration import calibrate
from manyway.heads.task import Task
from manyway.images.pictures import Source, describe
from manyway.learners.extractor import Extractor
from manyway.learners.pool import Pool, as_backbones, resolve_all
from manyway.store.contents import Contents, Findings


def fit_model(
    sources: Sequence[Source],
    labels: Any,
    *,
    taxonomy: Mapping[str, Sequence[str]] | None = None,
    method: str = "adaptive",
    pool: Pool = None,
    engine: str = "auto",
    seed: int | None = 0,
) -> Model:
    recipe, backbones = method_named(method), as_backbones(pool)
    classes, indices = encode_labels(labels, len(sources))
    extractor = Extractor(engine)
    raced_out: list[str] = []
    if recipe.chooses:
        learners, raced_out = race(sources, indices, backbones, extractor, seed)
    elif pool is None or len(backbones) == 1:
        learners = resolve_all(backbones[:1])
    else:
        raise ManywayError(f"{method} takes one learner; got {len(backbones)}.")

    enrolment = Enrolment(sources, learners, extractor)
    rows = enrolment.usable(indices)
    present, kept_labels = np.unique(indices[rows], return_inverse=True)
    _report_losses(enrolment, np.delete(classes, present).tolist())
    classes = classes[present]
    check_two_classes(classes)

    places = [(taxonomy or {}).get(label, ()) for label in classes.tolist()]
    task = Task(enrolment, rows, kept_labels, places)
    fitted = calibrate(recipe.head(task, seed), task)
    held_out = fitted.held_out
    contents = Contents(
        method=method,
        labels=classes,
        shots=task.counts.tolist(),
        taxonomy=places,
        learners=learners,
        state=fitted.state,
        findings=Findings(
            held_out_pictures=len(held_out.labels) if held_out else 0,
            held_out_accuracy=held_out.accuracy if held_out else None,
            raced_out=raced_out,
        ),
        support=enrolment.support(rows, kept_labels),
    )
    return Model(contents, extractor)


def _report_losses(enrolment: Enrolment, lost_classes: list[Any]) -> None:
    faults = [
        f"{describe(enrolment.sources[row], row)}: {error}"
        for row, error in enrolment.errors.items()
    ]
    if len(faults) == len(enrolment.sources):
        raise ManywayError(f"no picture could be read. {faults[0]}")
    for fault in faults:
        warn(f"left out {fault}")
    for label in lost_classes:
        warn(f"left out the class {label!r}: none of its pictures could be read.")
