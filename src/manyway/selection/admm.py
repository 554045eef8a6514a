"""ADMM's iteration for sparse subset selection, on a working set of rows."""

import numpy as np

from manyway.arrays import Floats, Ints
from manyway.selection.problem import Problem
from manyway.selection.thresholds import levels, levels_within

# Rows that join the working set at a time. More cost time; fewer cost iterations.
NEWCOMERS = 40
# A row is worth working on while it gains this much of its price.
_PROMISING = 0.98
# Of the penalties tried, this share of a row's price took the fewest iterations.
_PENALTY_SHARE = 0.25
_MOST_PENALTY_SHARE = 16.0
_LEAST_PENALTY = 1e-4


class Admm:
    """In the paper's letters, ``shares`` is A, ``capped`` Z and ``paid`` -U/rho."""

    def __init__(
        self, whole: Problem, rows: Ints, penalty: float, relaxation: float
    ) -> None:
        self.whole, self.rows, self.problem = whole, rows, whole.among(rows)
        self.penalty, self.relaxation = penalty, relaxation
        self.penalty_share = _PENALTY_SHARE
        costs = self.problem.costs
        self.shares, self.paid = np.zeros_like(costs), np.zeros_like(costs)
        self.shares[self.problem.alone.argmin()] = 1
        self.heights, self.levels = np.zeros_like(costs[:, 0]), np.zeros_like(costs[0])
        # What the budget, if there is one, makes a unit of height worth.
        self.implied_price = 0.0
        self.has_left = np.zeros(len(whole.costs), bool)

    @property
    def bids(self) -> Floats:
        """The multipliers of the targets' sums."""
        return -self.penalty * self.levels

    def run(self, steps: int) -> float:
        """Iterate, and return the last step's larger residual."""
        costs, prices = self.problem.costs, self.problem.prices
        costs, prices = costs / self.penalty, prices / self.penalty
        for _ in range(steps):
            before = self.shares
            capped = self._cap(before + self.paid, prices)
            mixed = before + self.relaxation * (capped - before) - self.paid
            offers = mixed - costs
            self.levels = levels(offers.T, 1, self.levels)
            self.shares = np.maximum(offers - self.levels, 0)
            self.paid = self.shares - mixed
        apart, moved = (float(np.abs(self.shares - z).max()) for z in (capped, before))
        # With shares at rest, the multipliers creep at a pace that the penalty sets.
        if apart > 100 * moved:
            self.penalty_share = min(2 * self.penalty_share, _MOST_PENALTY_SHARE)
        return max(apart, moved)

    def follow_price(self) -> None:
        """Keep the penalty in proportion to the price, which a budget reveals late."""
        price = float(self.problem.prices.mean()) + self.implied_price
        ratio = max(self.penalty_share * price, _LEAST_PENALTY) / self.penalty
        # Convergence needs a penalty that comes to rest.
        if not 0.5 < ratio < 2:
            ratio = max(ratio, 0.25)
            self.penalty *= ratio
            self.paid, self.levels = self.paid / ratio, self.levels / ratio

    def renew_rows(self, savings: Floats, gains: Floats) -> None:
        """Let idle rows go, and bring in those that promise most."""
        promise = gains - _PROMISING * (self.whole.prices + self.implied_price)
        stays = self.shares.any(axis=1) | (promise[self.rows] > 0)
        # Each row leaves once at most, or some would come and go for ever.
        stays |= self.has_left[self.rows]
        self.has_left[self.rows[~stays]] = True
        promise[self.rows] = 0
        new = np.argsort(-promise, kind="stable")[:NEWCOMERS]
        new = new[promise[new] > 0]
        self.rows = np.concatenate([self.rows[stays], new])
        self.problem = self.whole.among(self.rows)
        self.shares = np.pad(self.shares[stays], ((0, len(new)), (0, 0)))
        self.heights = np.pad(self.heights[stays], (0, len(new)))
        # An idle row's multipliers settle at its savings, so a newcomer starts there.
        self.paid = np.concatenate([self.paid[stays], savings[new] / self.penalty])

    def _cap(self, wanted: Floats, prices: Floats) -> Floats:
        sizes, budget = np.abs(wanted), self.problem.budget
        if budget is None:
            self.heights = levels(sizes, prices, self.heights, floor=0)
        else:
            self.heights, excess = levels_within(sizes, budget, self.heights)
            self.implied_price = self.penalty * excess
        return np.copysign(np.minimum(sizes, self.heights[:, None]), wanted)
