"""The table of methods: each is a head, after an optional tuning step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Literal

import numpy as np

from manyway.errors import ManywayError
from manyway.fitting.presets import preset_named
from manyway.fitting.requests import Request
from manyway.heads import prototypes
from manyway.heads.adaptive import fit_adaptive, place_adaptive, try_each_adaptive
from manyway.heads.as3 import as3_state
from manyway.heads.calibration import Fitted
from manyway.heads.ensemble import all_learners_state, place_blended
from manyway.heads.prototypes import place_prototypes, prototype_state
from manyway.heads.refitting import Placing, Trials, fit_with_folds, try_each
from manyway.heads.simpleshot import place_simpleshot, simpleshot_state
from manyway.heads.state import ScoringState, Term
from manyway.heads.task import Task
from manyway.store.contents import Contents
from manyway.training.settings import Loss, Tuning

BASE_MEAN, URT_WEIGHTS = "base mean", "urt"
Learners = Literal["one", "all", "chosen"]


@dataclass(frozen=True, kw_only=True)
class Method:
    # Takes a task, the same with its bursts merged, and a seed.
    head: Callable[[Task, Task, int | None], Fitted]
    # The head's state alone, without the held-out scores that calibration needs.
    adapt: Callable[[Task, int | None], ScoringState]
    # Enrols a task's classes under terms that are already fitted.
    place: Placing
    try_each: Callable[[Sequence[Term], Task], Trials]
    learners: Learners = "one"
    merges_bursts: bool = False
    tuning: Tuning | None = None


@dataclass(frozen=True)
class _Given:
    """What a method has to hand, besides its options."""

    preset: str
    assets: Mapping[str, bytes] = field(repr=False)


def method_named(
    text: str, preset: str = "default", assets: Mapping[str, bytes] | None = None
) -> Method:
    request = Request.parse(text)
    if request.name in _TUNED:
        loss, zscore = _TUNED[request.name]
        options: dict[str, Any] = {"zscore": zscore} | request.values_for(
            Tuning, "loss"
        )
        return _tuned(Tuning(loss=loss, **options))
    if request.name not in _FROZEN:
        raise ManywayError(
            f"method must be one of {', '.join(METHODS)}; got {request.name!r}."
        )
    make = _FROZEN[request.name]
    return make(
        _Given(preset, {} if assets is None else assets), **request.values_for(make)
    )


def method_of(contents: Contents) -> Method:
    recipe = contents.recipe
    return method_named(recipe.method, recipe.preset, contents.assets)


def _plain(
    state: Callable[[Task], ScoringState], place: Placing, learners: Learners = "one"
) -> Method:
    """A head that is cheap enough to fit again for each fold."""
    return Method(
        head=partial(fit_with_folds, state, place),
        adapt=lambda task, _: state(task),
        place=place,
        try_each=partial(try_each, place),
        learners=learners,
    )


def _adaptive(given: _Given) -> Method:
    head = partial(fit_adaptive, price=preset_named(given.preset).price)
    return Method(
        head=lambda _, distinct, seed: head(distinct, seed),
        adapt=lambda task, seed: head(task, seed).state,
        place=place_adaptive,
        try_each=try_each_adaptive,
        learners="chosen",
        merges_bursts=True,
    )


def _protonet(
    _: _Given, *, distance: Literal["cosine", "euclidean"] = "cosine"
) -> Method:
    if distance == "euclidean":
        return _plain(prototypes.euclidean_state, prototypes.place_euclidean)
    return _plain(prototype_state, place_prototypes)


def _simpleshot(given: _Given) -> Method:
    stored = given.assets.get(BASE_MEAN)
    centre = np.frombuffer(stored, "<f4") if stored else None
    return _plain(partial(simpleshot_state, centre=centre), place_simpleshot)


def _tuned(tuning: Tuning) -> Method:
    scale = 1.0 if tuning.loss == "linear" else prototypes.SCALE
    state, place = prototype_state, place_prototypes
    if tuning.zscore:
        state, place = prototypes.zscored_state, prototypes.place_zscored
    return replace(_plain(partial(state, scale=scale), place), tuning=tuning)


def _as3(
    _: _Given,
    *,
    form: Literal["default", "paper"] = "default",
    factor: float | None = None,
) -> Method:
    state = partial(as3_state, paper=form == "paper", factor=factor)
    return _plain(state, place_prototypes, "all")


def _all_learners(_: _Given) -> Method:
    return _plain(all_learners_state, place_prototypes, "all")


# SUR and URT import torch only when they fit: adding a class needs neither.
def _sur(_: _Given, *, steps: int = 40) -> Method:
    def state(task: Task) -> ScoringState:
        from manyway.training.sur import sur_state

        return sur_state(task, steps)

    return _plain(state, place_blended, "all")


def _urt(given: _Given) -> Method:
    @cache
    def loaded() -> Any:
        from manyway.training import urt

        return partial(urt.urt_state, urt.from_bytes(given.assets[URT_WEIGHTS]))

    return _plain(lambda task: loaded()(task), place_blended, "all")


_FROZEN: dict[str, Callable[..., Method]] = {
    "adaptive": _adaptive,
    "prototypes": _protonet,
    "protonet": _protonet,
    "simpleshot": _simpleshot,
    "as3": _as3,
    "sur": _sur,
    "urt": _urt,
    "all-learners": _all_learners,
}
# Each one's loss, and whether it z-scores.
_TUNED: dict[str, tuple[Loss, bool]] = {
    "few-shot-baseline": ("linear", False),
    "pmf": ("prototypes", False),
    "sha-cpcc": ("cpcc", True),
    "sha-triplet": ("triplet", True),
}
METHODS = (*_FROZEN, *_TUNED)
