"""From labelled pictures to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from manyway.arrays import Ints
from manyway.errors import ManywayError, leave_out
from manyway.fitting.enrolment import Enrolment
from manyway.fitting.labels import check_two_classes, encode_labels, label_type
from manyway.fitting.method_files import read_assets
from manyway.fitting.methods import Method, method_named
from manyway.fitting.model import Model
from manyway.fitting.presets import preset_named
from manyway.fitting.race import race
from manyway.fitting.requests import Request
from manyway.fitting.settling import settle
from manyway.heads.prototypes import with_linear
from manyway.heads.task import Task
from manyway.images.pictures import Source
from manyway.learners.extractor import Extractor
from manyway.learners.pool import Backbone, Pool, as_backbones, resolve_all
from manyway.learners.spec import Learner
from manyway.progress import tell
from manyway.store.contents import Contents, Enrolled, Place, Recipe


def fit_model(
    sources: Sequence[Source],
    labels: Any,
    *,
    taxonomy: Mapping[Any, Place] | None = None,
    method: str = "adaptive",
    preset: str = "default",
    pool: Pool = None,
    extractor: Extractor | None = None,
    seed: int | None = 0,
    earlier: Contents | None = None,
) -> Model:
    """``earlier`` is a model that this fit replaces, and inherits its assets from."""
    request, chosen = Request.parse(method), method_named(method, preset)
    classes, indices = encode_labels(labels, len(sources))
    extractor = extractor or Extractor()
    backbones = _backbones(request.name, chosen, pool, preset, extractor.choice)
    field = resolve_all(backbones)
    tuning = (
        preset_named(preset).tuning if chosen.learners == "chosen" else chosen.tuning
    )
    if tuning:
        from manyway.fitting.estimate import estimate
        from manyway.fitting.tuning import learner_to_tune, tune

        pupil = field[0] if chosen.tuning else learner_to_tune(field)
        tell(
            lambda: estimate(
                field, pupil, len(sources), chosen, tuning, extractor.choice
            )
        )
    assets = earlier.assets if earlier else read_assets(request, pool, field, extractor)
    chosen = method_named(method, preset, assets)
    learners, raced_out = field, list[str]()
    if chosen.learners == "chosen":
        price = preset_named(preset).price
        learners, raced_out = race(sources, indices, backbones, extractor, seed, price)

    enrolment = Enrolment(sources, learners, extractor)
    rows, kept_labels, names = _readable(enrolment, classes, indices)
    places = [(taxonomy or {}).get(label, ()) for label in names]
    pictures = [enrolment.picture(row) for row in rows.tolist()]
    task = Task(enrolment, rows, kept_labels, places)
    notes, linear = [], None
    if tuning:
        before = earlier.recipe.was_taught(pictures) if earlier else None
        enrolment, task, note, linear = tune(
            enrolment, task, chosen, tuning, seed, pupil, before
        )
        notes = [note]
    state, findings = settle(chosen, task, seed)
    taught = np.flatnonzero([] if task.taught is None else task.taught)
    ends = np.cumsum(task.counts).tolist()
    contents = Contents(
        recipe=Recipe(
            method=str(request),
            preset=preset,
            seed=seed if seed is None else int(seed),
            pool=_pool_names(backbones, enrolment.learners),
            raced_out=raced_out,
            taught=[pictures[at].id for at in taught],
            notes=notes,
        ),
        classes={
            label: Enrolled(place, tuple(pictures[start:end]))
            for label, place, start, end in zip(
                names, places, [0, *ends], ends, strict=False
            )
        },
        label_type=label_type(classes),
        learners=enrolment.learners,
        assets=assets,
        state=with_linear(state, linear),
        findings=findings,
        shelf=enrolment.shelf,
    )
    return Model(contents, extractor)


def _backbones(
    name: str, method: Method, pool: Pool, preset: str, engine: str
) -> list[Backbone]:
    """The pool given, or as much of the preset's as the method takes."""
    if pool is None:
        usual = preset_named(preset).backbones(engine)
        if method.tuning:
            return [replace(usual[0], int8=False)]
        return usual[:1] if method.learners == "one" else usual
    backbones = as_backbones(pool)
    if method.learners == "one" and len(backbones) > 1:
        raise ManywayError(f"{name} takes one learner; got {len(backbones)}.")
    return backbones


def _readable(
    enrolment: Enrolment, classes: Any, indices: Ints
) -> tuple[Ints, Ints, list[Any]]:
    """The usable rows class by class, their classes' numbers, and those classes."""
    enrolment.report_faults()
    rows = enrolment.usable(indices)
    rows = rows[np.argsort(indices[rows], kind="stable")]
    present, numbers = np.unique(indices[rows], return_inverse=True)
    for label in np.delete(classes, present).tolist():
        leave_out(f"the class {label!r}: none of its pictures could be read.")
    check_two_classes(names := classes[present].tolist())
    return rows, numbers, names


def _pool_names(backbones: Sequence[Backbone], stored: Sequence[Learner]) -> list[str]:
    names = []
    for backbone in backbones:
        spec = backbone.learner.spec
        if spec.origin == "hub" and not (backbone.mean or backbone.std):
            open_size = isinstance(backbone.source, str) and backbone.size_is_open
            names.append(spec.name.replace("@", "@~") if open_size else spec.name)
        else:
            # It exists only in the model, so if it lost the race it is gone.
            names += [e.spec.name for e in stored if e.spec.weights == spec.weights]
    # One that was tuned lives on only as it now is.
    return list(dict.fromkeys(names)) or [stored[0].spec.name]
