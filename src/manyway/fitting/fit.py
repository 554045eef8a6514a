"""From labelled pictures to a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from manyway.errors import ManywayError, leave_out
from manyway.fitting.enrolment import Enrolment
from manyway.fitting.labels import check_two_classes, encode_labels, label_type
from manyway.fitting.methods import method_named
from manyway.fitting.model import Model
from manyway.fitting.race import race
from manyway.fitting.settling import settle
from manyway.heads.task import Task
from manyway.images.pictures import Source
from manyway.learners.extractor import Extractor
from manyway.learners.pool import Backbone, Pool, as_backbones, resolve, resolve_all
from manyway.learners.spec import Learner
from manyway.store.contents import Contents, Enrolled, Place, Recipe


def fit_model(
    sources: Sequence[Source],
    labels: Any,
    *,
    taxonomy: Mapping[Any, Place] | None = None,
    method: str = "adaptive",
    pool: Pool = None,
    engine: str = "auto",
    seed: int | None = 0,
) -> Model:
    chooses, backbones = method_named(method).chooses, as_backbones(pool)
    classes, indices = encode_labels(labels, len(sources))
    extractor = Extractor(engine)
    raced_out: list[str] = []
    if chooses:
        learners, raced_out = race(sources, indices, backbones, extractor, seed)
    elif pool is None or len(backbones) == 1:
        learners = resolve_all(backbones := backbones[:1])
    else:
        raise ManywayError(f"{method} takes one learner; got {len(backbones)}.")

    enrolment = Enrolment(sources, learners, extractor)
    enrolment.report_faults()
    rows = enrolment.usable(indices)
    rows = rows[np.argsort(indices[rows], kind="stable")]
    present, kept_labels = np.unique(indices[rows], return_inverse=True)
    for label in np.delete(classes, present).tolist():
        leave_out(f"the class {label!r}: none of its pictures could be read.")
    names = classes[present].tolist()
    check_two_classes(names)

    places = [(taxonomy or {}).get(label, ()) for label in names]
    task = Task(enrolment, rows, kept_labels, places)
    by_class = np.split(rows, np.cumsum(task.counts)[:-1])
    recipe = Recipe(
        method=method,
        seed=seed if seed is None else int(seed),
        pool=_pool_names(backbones, learners),
        raced_out=raced_out,
    )
    state, findings = settle(recipe, task)
    contents = Contents(
        recipe=recipe,
        classes={
            label: Enrolled(place, tuple(map(enrolment.picture, own.tolist())))
            for label, place, own in zip(names, places, by_class, strict=True)
        },
        label_type=label_type(classes),
        learners=learners,
        state=state,
        findings=findings,
        shelf=enrolment.shelf,
    )
    return Model(contents, extractor)


def _pool_names(backbones: Sequence[Backbone], stored: Sequence[Learner]) -> list[str]:
    names = []
    for backbone in backbones:
        spec = resolve(backbone).spec
        if spec.origin == "hub" and not (backbone.mean or backbone.std):
            open_size = isinstance(backbone.source, str) and backbone.size is None
            names.append(spec.backbone if open_size else spec.name)
        else:
            # It exists only in the model, so if it lost the race it is gone.
            names += [e.spec.name for e in stored if e.spec.weights == spec.weights]
    return list(dict.fromkeys(names))
