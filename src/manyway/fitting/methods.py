"""The table of methods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from manyway.errors import ManywayError
from manyway.heads.adaptive import fit_adaptive, place_adaptive, try_each_adaptive
from manyway.heads.calibration import Fitted
from manyway.heads.prototypes import fit_prototypes, place_prototypes
from manyway.heads.refitting import Placing, Trials, try_each
from manyway.heads.simpleshot import fit_simpleshot, place_simpleshot
from manyway.heads.state import Term
from manyway.heads.task import Task


@dataclass(frozen=True)
class Method:
    head: Callable[[Task, int | None], Fitted]
    # Enrols a task's classes under terms that are already fitted.
    place: Placing
    try_each: Callable[[Sequence[Term], Task], Trials]
    # A method that does not choose among learners takes one.
    chooses: bool = False
    merges_bursts: bool = False


METHODS = {
    "adaptive": Method(
        fit_adaptive,
        place_adaptive,
        try_each_adaptive,
        chooses=True,
        merges_bursts=True,
    ),
    "prototypes": Method(
        fit_prototypes, place_prototypes, partial(try_each, place_prototypes)
    ),
    "simpleshot": Method(
        fit_simpleshot, place_simpleshot, partial(try_each, place_simpleshot)
    ),
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise ManywayError(f"method must be one of {', '.join(METHODS)}; got {name!r}.")
    return METHODS[name]
