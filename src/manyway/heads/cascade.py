"""Deciding which pictures the cheapest learner may answer alone."""

from dataclasses import replace

import numpy as np

from manyway.arrays import blocks, softmax
from manyway.heads.calibration import Fitted, calibrate
from manyway.heads.confidence import Shortcut
from manyway.heads.state import ScoringState
from manyway.heads.task import Task

# The shares of held-out pictures whose answer may change, and of strangers that may
# slip through.
_CHANGED, _STRANGERS = 0.002, 0.01
_LEAST_CHANCE = 0.9
_FEWEST_HELD_OUT = 300
# It must answer this share of pictures, at no more than this share of the cost.
_WORTHWHILE, _CHEAP = 0.15, 0.25


def cheap_learner(state: ScoringState) -> str | None:
    costs = {term.view.learner: term.view.cost for term in state.terms}
    name = min(filter(state.weight_of, costs), key=costs.__getitem__)
    return name if 0 < costs[name] <= _CHEAP * sum(costs.values()) else None


def with_shortcut(whole: Fitted, first: Fitted, task: Task) -> ScoringState:
    """``whole`` is calibrated; ``first`` is one learner's part, on the same folds."""
    state, theirs, own = whole.state, whole.held_out, first.held_out
    if not (theirs and own) or len(own.labels) < _FEWEST_HELD_OUT:
        return state
    stage = calibrate(first, task).state
    chances = np.concatenate(
        [
            softmax(own.logits[block] / stage.confidence.temperature).max(axis=1)
            for block in blocks(len(own.labels), 256)
        ]
    )
    familiarities = stage.familiarity(own.cues)
    bar = float(np.quantile(stage.familiarity(own.stranger_cues), 1 - _STRANGERS))
    changed = own.logits.argmax(axis=1) != theirs.logits.argmax(axis=1)
    surest_changes = np.sort(chances[changed & (familiarities > bar)])[::-1]
    least = float(
        surest_changes[int(_CHANGED * len(chances)) :].max(initial=_LEAST_CHANCE)
    )
    sure = (chances > least) & (familiarities > bar)
    if sure.mean() < _WORTHWHILE or not np.ptp(familiarities[sure]):
        return state
    slope, offset = np.polyfit(
        familiarities[sure], state.familiarity(theirs.cues[sure]), 1
    )
    shortcut = Shortcut(
        learner=stage.terms[0].view.learner,
        temperature=stage.confidence.temperature,
        cue_weights=stage.confidence.cue_weights,
        least_chance=least,
        least_familiarity=bar,
        slope=float(slope),
        offset=float(offset),
        share=float(sure.mean()),
    )
    return replace(state, shortcut=shortcut)
