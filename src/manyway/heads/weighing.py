"""Weighing views against each other by held-out log-loss."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from manyway.arrays import Floats, Ints, unit

RIVALS = 48
# Penalties in nats, so that they rule on a few pictures and fade on many: on
# departing from the prior's proportions, and on size.
PRIOR_PULL = 0.03
SIZE_PULL = 0.005


def against_rivals(scores: Sequence[Floats], truth: Ints) -> Floats:
    """Cut each candidate's (n, classes) scores to the classes that matter.

    Returns (candidates, n, 1 + rivals), the true class first. A rival is a class that
    any candidate rates highly, so that no candidate's mistakes go unseen.
    """
    rows = np.arange(len(truth))
    threat = np.full(scores[0].shape, -np.inf, np.float32)
    for each in scores:
        centred = each - each.mean(axis=1, keepdims=True)
        np.maximum(threat, centred / max(float(centred.std()), 1e-12), out=threat)
    threat[rows, truth] = -np.inf
    count = min(RIVALS, len(threat[0]) - 1)
    rivals = np.argpartition(threat, -count, axis=1)[:, -count:]
    columns = np.column_stack([truth, rivals])
    return np.stack([np.take_along_axis(each, columns, axis=1) for each in scores])


def prior_penalty(prior: Floats) -> Floats:
    """The matrix Q of the penalty ``w @ Q @ w``; a prior of zeros pulls nowhere."""
    identity = np.eye(len(prior))
    departure = identity - np.outer(unit(prior), unit(prior))
    return PRIOR_PULL * prior.any() * departure + SIZE_PULL * identity


def weigh(scores: Floats, penalty: Floats) -> tuple[Floats, float]:
    """Non-negative weights for ``against_rivals`` scores, and their penalised loss."""
    count = len(scores)
    margins = (scores - scores[:, :, :1]).reshape(count, -1)

    def objective(weights: Floats) -> tuple[float, Floats]:
        logits = np.einsum("k,kn->n", weights.astype(np.float32), margins)
        losses, shares = losses_and_shares(logits.reshape(scores.shape[1:]))
        pull = penalty @ weights
        slope = np.einsum("kn,n->k", margins, shares.ravel())
        return float(losses.sum(dtype=np.float64) + weights @ pull), slope + 2 * pull

    found = minimize(
        objective,
        np.full(count, 20 / count),
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * count,
        options={"ftol": 1e-6},
    )
    return found.x, float(found.fun)


def losses_and_shares(logits: Floats, truth: Ints | int = 0) -> tuple[Floats, Floats]:
    """Each row's log-loss, and its softmax."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    shares = np.exp(shifted)
    totals = shares.sum(axis=1)
    shares /= totals[:, None]
    return np.log(totals) - shifted[np.arange(len(logits)), truth], shares
