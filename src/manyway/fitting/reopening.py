"""Fitting a model afresh from pictures, with the whole of its first pool."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from manyway.errors import ManywayError, some_of, warn
from manyway.fitting.fit import fit_model
from manyway.fitting.labels import Names
from manyway.fitting.model import Model
from manyway.images.pictures import Source, digest_of
from manyway.learners.spec import Learner
from manyway.progress import track
from manyway.store.contents import Contents, Place


def reopen(
    model: Model,
    sources: Sequence[Source],
    labels: Any,
    taxonomy: Mapping[str, Place] | None = None,
) -> None:
    """The pictures must include all of the model's, or some would be lost unasked."""
    old, names = model.contents, Names(model.contents)
    given = names.each_fitting(labels, len(sources))
    have = {digest_of(source) for source in track(sources, "Comparing", len(sources))}
    lost = [
        picture.path or picture.id
        for each in old.enrolled
        for picture in each.pictures
        if picture.digest not in have
    ]
    if lost:
        raise ManywayError(
            f"the model has pictures that are not among these: {some_of(lost)}. Give "
            "them too, or sync the model first."
        )
    places = {label: each.place for label, each in old.classes.items()}
    places |= {
        names.fitting(k): place for k, place in (taxonomy or {}).items() if place
    }
    new = fit_model(
        sources,
        np.array(given, old.label_type),
        taxonomy=places,
        method=old.recipe.method,
        preset=old.recipe.preset,
        earlier=old,
        pool=_first_pool(old),
        extractor=model.extractor,
        seed=old.recipe.seed,
    ).contents
    if any(each.field for each in old.enrolled):
        warn("the calibration pictures are not kept. Calibrate the model again.")

    def replace_all(contents: Contents) -> Contents:
        if contents.classes != old.classes:
            raise ManywayError("the model was changed meanwhile. Refit it again.")
        return new

    model.change(replace_all)


def _first_pool(contents: Contents) -> list[Learner | str]:
    stored = {learner.spec.name: learner for learner in contents.learners}
    # The prefix keeps a name in a stranger's file from being taken for a folder.
    return [stored.get(name, f"hf-hub:timm/{name}") for name in contents.recipe.pool]
