"""Carrying a user's module in a model file, without pickle."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from manyway.errors import LearnerError, warn
from manyway.learners.engines import ConversionError
from manyway.learners.spec import GRAPH_ASSET, Learner


def portable(learner: Learner) -> Learner:
    """The learner with its module's graph among its assets."""
    if learner.module is None or learner.assets:
        return learner
    from manyway.learners.engines.graphs import graph_of

    try:
        return replace(learner, assets={GRAPH_ASSET: graph_of(learner)})
    except ConversionError:
        warn(
            f"{learner.spec.name}: has no OpenVINO graph to save, so keep the module "
            "and open this model with manyway.load(path, modules=[module])."
        )
        return learner


def with_modules(learners: Sequence[Learner], modules: Iterable[Any]) -> list[Learner]:
    """Give stored learners their modules back, matched by weights."""
    restored = list(learners)
    for given in modules:
        from manyway.learners.building import frozen_copy, module_hash

        module = frozen_copy(given)
        weights = module_hash(module)
        matches = [
            at
            for at, each in enumerate(learners)
            if (each.spec.origin, each.spec.weights) == ("module", weights)
            and each.spec.quantisation == "none"
        ]
        if not matches:
            raise LearnerError(
                f"this {type(module).__name__}'s weights are not those of any module "
                "that the model was fitted with."
            )
        for at in matches:
            restored[at] = replace(learners[at], module=module)
    return restored
