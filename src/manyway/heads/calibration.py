"""From held-out scores to probabilities, familiarity and the samples behind rates."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy.optimize import minimize_scalar

from manyway.arrays import Floats, Ints, blocks, softmax
from manyway.heads.confidence import Confidence, cues
from manyway.heads.state import ScoringState
from manyway.heads.task import Task
from manyway.heads.weighing import prior_penalty, weigh
from manyway.rates import FALSE_REJECT

# Fewer held-out pictures than this say too little to calibrate by.
FEWEST_HELD_OUT = 8
_COLUMNS = 1024
_STRANGERS = 512
_STRANGERS_A_PICTURE = 4
_FAINT_LIKENESS = 0.12
_LOG_TEMPERATURES = (-4.0, 6.0)


@dataclass(frozen=True)
class HeldOut:
    """Scores of a bounded sample of pictures, by a head that never saw them."""

    labels: Ints
    logits: Floats  # (pictures, classes)
    cues: Floats  # (pictures, terms)
    # The same with each picture's whole class held out, which makes it a stranger.
    stranger_cues: Floats

    @classmethod
    def of(cls, state: ScoringState, parts: Sequence[Floats], labels: Ints) -> HeldOut:
        """From each root term's unweighted scores."""
        root = state.combine(parts)
        known, strange = (cues(parts, state.gain, root, a) for a in (None, labels))
        return cls(labels, root, known, strange)

    @classmethod
    def join(cls, folds: Sequence[HeldOut]) -> HeldOut:
        columns = ([getattr(f, each.name) for f in folds] for each in fields(cls))
        return cls(*map(np.concatenate, columns))

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.logits.argmax(axis=1) == self.labels))

    def strangers_caught(self, state: ScoringState) -> float:
        threshold = state.confidence.threshold(FALSE_REJECT)
        return float(np.mean(state.familiarity(self.stranger_cues) < threshold))


@dataclass(frozen=True)
class Fitted:
    """What every head returns. With one picture a class, nothing can be held out."""

    state: ScoringState
    held_out: HeldOut | None = None
    # The part of it that might answer easy pictures alone.
    first_stage: Fitted | None = None


def calibrate(fitted: Fitted, task: Task) -> Fitted:
    state, held_out = fitted.state, fitted.held_out
    if held_out is None or len(held_out.labels) < FEWEST_HELD_OUT:
        return Fitted(replace(state, confidence=_from_strangers(state, task)))
    if not state.confidence.cue_weights:
        weights = Confidence(cue_weights=_cue_weights(state, held_out))
        state = replace(state, confidence=weights)
    temperature = _temperature(held_out)
    confidence = replace(
        state.confidence,
        temperature=temperature,
        familiarities=np.sort(state.familiarity(held_out.cues)).tolist(),
        true_chances=np.sort(_true_chances(held_out, temperature)).tolist(),
    )
    return Fitted(replace(state, confidence=confidence), held_out)


def held_out_losses(fitted: Fitted) -> Floats:
    """Each held-out picture's log-loss, once calibrated."""
    if (held_out := fitted.held_out) is None:
        return np.zeros(0)
    return -np.log(np.maximum(_true_chances(held_out, _temperature(held_out)), 1e-12))


def _cue_weights(state: ScoringState, held_out: HeldOut) -> list[float]:
    """The mix of terms that best ranks enrolled pictures above strangers."""
    prior = np.array([term.weight for term in state.terms])
    order = np.random.default_rng(0).permutation(len(held_out.labels))
    strangers = [
        held_out.stranger_cues[np.roll(order, turn)]
        for turn in range(_STRANGERS_A_PICTURE)
    ]
    scores = np.stack([held_out.cues, *strangers]).T.astype(np.float32)
    weights = weigh(scores, prior_penalty(prior))[0]
    return (weights / weights.sum()).tolist() if weights.any() else []


def _temperature(held_out: HeldOut) -> float:
    """The one at which the best class's probability best says whether it is right."""
    count, classes = held_out.logits.shape
    width = min(_COLUMNS, classes)
    leaders = np.concatenate(
        [
            np.sort(np.partition(held_out.logits[block], -width)[:, -width:])
            for block in blocks(count, 256)
        ]
    )
    gaps = leaders[:, :-1] - leaders[:, -1:]
    # Platt's smoothing: a run of right answers does not justify certainty.
    right = (held_out.logits.argmax(axis=1) == held_out.labels) * count / (count + 2)
    right += 1 / (count + 2)

    def loss(log_temperature: float) -> float:
        scaled = gaps * float(np.exp(-log_temperature))
        nearest = scaled[:, -1]
        log_odds_against = nearest + np.log(np.exp(scaled - nearest[:, None]).sum(1))
        losses = np.logaddexp(0, log_odds_against) - (1 - right) * log_odds_against
        return float(losses.mean())

    found = minimize_scalar(loss, bounds=_LOG_TEMPERATURES, options={"xatol": 5e-3})
    return float(np.exp(found.x))


def _true_chances(held_out: HeldOut, temperature: float) -> Floats:
    return np.concatenate(
        [
            np.take_along_axis(
                softmax(held_out.logits[block] / temperature),
                held_out.labels[block, None],
                axis=1,
            ).ravel()
            for block in blocks(len(held_out.labels), 256)
        ]
    )


def _from_strangers(state: ScoringState, task: Task) -> Confidence:
    """A cautious stand-in where nothing can be held out.

    A new picture of an enrolled class should seem at least as familiar as a support
    picture does once its own class is gone.
    """
    pictures = np.unique(np.linspace(0, len(task.labels) - 1, _STRANGERS).astype(int))
    seen = HeldOut.of(state, state.parts(task.reader(pictures)), task.labels[pictures])
    # With few classes every other one is far off, which alone would reject nothing.
    faint = _FAINT_LIKENESS * state.familiarity(seen.cues).mean()
    sample = np.maximum(state.familiarity(seen.stranger_cues), faint)
    return replace(state.confidence, familiarities=np.sort(sample).tolist())
