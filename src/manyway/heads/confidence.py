"""Turning scores into ``known`` and a shortlist, at rates that the user chooses."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from manyway.arrays import Bools, Floats, Ints, top_columns

# Resembling several classes at once is a sign of a crowded region, not of one class.
_RUNNERS_UP = 5
_RUNNER_UP_WEIGHT = 0.25


@dataclass(frozen=True, kw_only=True)
class Confidence:
    """What calibration found. Its two samples are of held-out pictures."""

    temperature: float = 1.0
    # Each root term's share in familiarity; by default its share in the logits.
    cue_weights: Sequence[float] = ()
    familiarities: Sequence[float] = (0.0,)
    true_chances: Sequence[float] = ()

    def threshold(self, false_reject: float) -> float:
        """The familiarity that this share of enrolled classes' pictures fall below."""
        sample = np.array(self.familiarities)
        if false_reject == 0:
            return -np.inf
        if (len(sample) + 1) * false_reject >= 1:
            return float(np.quantile(sample, false_reject, method="weibull"))
        # Too few to see so far into the tail; take it as normal.
        deviations = NormalDist().inv_cdf(false_reject)
        return float(min(sample.min(), sample.mean() + deviations * sample.std()))

    def least_chance(self, coverage: float) -> float | None:
        """The probability that a shortlisted class needs; None if it is not known."""
        if (len(self.true_chances) + 1) * (1 - coverage) < 1:
            return None
        return float(np.quantile(self.true_chances, 1 - coverage, method="weibull"))


@dataclass(frozen=True, kw_only=True)
class Shortcut:
    """One cheap learner's terms answer alone the pictures that they are sure of."""

    learner: str
    temperature: float
    cue_weights: Sequence[float]
    least_chance: float
    least_familiarity: float
    # These put its familiarity on the whole model's scale.
    slope: float
    offset: float
    # Of the held-out pictures, those that it answered.
    share: float

    def is_sure(
        self, probabilities: Floats, familiarity: Floats, margin: float = 0
    ) -> Bools:
        return (probabilities.max(axis=1) > self.least_chance + margin) & (
            familiarity > self.least_familiarity + margin
        )


def shortlist(probabilities: Floats, coverage: float, least: float | None) -> Ints:
    """One picture's likeliest classes, best first, enough to hold the right one."""
    if least is None:
        order = np.argsort(-probabilities, kind="stable")
        return order[: np.searchsorted(probabilities[order].cumsum(), coverage) + 1]
    chosen: Bools = probabilities >= min(least, float(probabilities.max()))
    classes = np.flatnonzero(chosen)
    return classes[np.argsort(-probabilities[classes], kind="stable")]


def cues(
    parts: Sequence[Floats], gain: Floats, root: Floats, absent: Ints | None = None
) -> Floats:
    """How clearly each term sees a picture as its best class: (pictures, terms).

    With ``absent``, each picture is judged as if that class had never been enrolled.
    """
    count = min(_RUNNERS_UP, root.shape[1] - 2) + 1
    best = top_columns(root, count + 1)
    if absent is not None:
        last = np.argsort(best == absent[:, None], axis=1, kind="stable")
        best = np.take_along_axis(best, last, 1)
    best = best[:, :count]
    mix = np.r_[1, np.full(count - 1, -_RUNNER_UP_WEIGHT / max(count - 1, 1))]
    return np.column_stack(
        [(np.take_along_axis(part, best, 1) * gain[best]) @ mix for part in parts]
    )
