"""From held-out scores to probabilities and the threshold for ``known``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar

from manyway.arrays import Floats, Ints, blocks
from manyway.heads.state import ScoringState
from manyway.heads.task import Task
from manyway.heads.weighing import losses_and_shares

FALSE_REJECT_RATE = 0.05
# Fewer held-out pictures than this say too little to calibrate by.
FEWEST_HELD_OUT = 8
_COLUMNS = 1024
_STRANGERS = 512
_FAINT_LIKENESS = 0.12
_LOG_TEMPERATURES = (-4.0, 6.0)


@dataclass(frozen=True)
class HeldOut:
    """Scores of a bounded sample of support pictures, by a head that never saw them."""

    pictures: Ints  # Positions in the task.
    labels: Ints
    logits: Floats  # (pictures, classes)
    familiarity: Floats

    @classmethod
    def of(cls, task: Task, folds: Sequence[Ints], root_logits: Floats) -> "HeldOut":
        pictures = np.concatenate(folds)
        return cls(
            pictures, task.labels[pictures], root_logits, root_logits.max(axis=1)
        )

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.logits.argmax(axis=1) == self.labels))


@dataclass(frozen=True)
class Fitted:
    """What every head returns. With one picture a class, nothing can be held out."""

    state: ScoringState
    held_out: HeldOut | None = None


def calibrate(fitted: Fitted, task: Task) -> Fitted:
    held_out = fitted.held_out
    if held_out is None or len(held_out.labels) < FEWEST_HELD_OUT:
        threshold = _bound_from_strangers(fitted.state, task)
        return Fitted(replace(fitted.state, threshold=threshold))
    state = replace(
        fitted.state,
        temperature=_temperature(held_out),
        threshold=_lower_bound(held_out.familiarity),
    )
    return Fitted(state, held_out)


def _temperature(held_out: HeldOut) -> float:
    count = len(held_out.labels)
    rows = np.arange(count)
    width = min(_COLUMNS, held_out.logits.shape[1] - 1)
    rivals = np.empty((count, width), np.float32)
    for block in blocks(count, 256):
        others = held_out.logits[block].copy()
        others[np.arange(len(others)), held_out.labels[block]] = -np.inf
        rivals[block] = np.partition(others, -width, axis=1)[:, -width:]
    logits = np.column_stack([held_out.logits[rows, held_out.labels], rivals])
    # Platt's smoothing: a run of right answers does not justify certainty.
    doubt = float(np.mean(logits[:, 0] - rivals.max(axis=1))) / (count + 2)

    def loss(log_temperature: float) -> float:
        scale = float(np.exp(-log_temperature))
        return float(losses_and_shares(logits * scale)[0].mean()) + doubt * scale

    found = minimize_scalar(loss, bounds=_LOG_TEMPERATURES, options={"xatol": 5e-3})
    return float(np.exp(found.x))


def _lower_bound(familiarity: Floats) -> float:
    """A score that a new picture of an enrolled class rarely falls below."""
    if len(familiarity) * FALSE_REJECT_RATE >= 1:
        return float(np.quantile(familiarity, FALSE_REJECT_RATE, method="weibull"))
    # Too few to see the tail; take it as normal, and wide.
    return float(min(familiarity.min(), familiarity.mean() - 2 * familiarity.std()))


def _bound_from_strangers(state: ScoringState, task: Task) -> float:
    """A cautious threshold where nothing can be held out.

    A picture should resemble its own class at least as much as the least similar
    support pictures resemble some other class.
    """
    pictures = np.unique(np.linspace(0, len(task.labels) - 1, _STRANGERS).astype(int))
    logits = state.root_logits(task.reader(pictures))
    own = np.arange(len(pictures)), task.labels[pictures]
    nothing, perfect = state.bias.mean(), logits[own].mean()
    logits[own] = -np.inf
    nearest_other = np.quantile(logits.max(axis=1), FALSE_REJECT_RATE)
    # With few classes every other one is far off, which alone would reject nothing.
    return float(max(nearest_other, nothing + _FAINT_LIKENESS * (perfect - nothing)))
