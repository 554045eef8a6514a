"""The table of methods."""

from collections.abc import Callable
from dataclasses import dataclass

from manyway.errors import ManywayError
from manyway.heads.adaptive import fit_adaptive
from manyway.heads.calibration import Fitted
from manyway.heads.prototypes import fit_prototypes
from manyway.heads.simpleshot import fit_simpleshot
from manyway.heads.task import Task


@dataclass(frozen=True)
class Method:
    head: Callable[[Task, int | None], Fitted]
    # A method that does not choose among learners takes one.
    chooses: bool = False


METHODS = {
    "adaptive": Method(fit_adaptive, chooses=True),
    "prototypes": Method(fit_prototypes),
    "simpleshot": Method(fit_simpleshot),
}


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise ManywayError(f"method must be one of {', '.join(METHODS)}; got {name!r}.")
    return METHODS[name]
