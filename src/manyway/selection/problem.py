"""The linear programme of sparse subset selection, and bounds on its optimum.

Each target, a column of the costs, is shared among the candidates, its rows. A row's
height is its largest share. Heights either have a price or must fit a budget.
"""

from dataclasses import dataclass

import numpy as np

from manyway.arrays import Floats, Ints


@dataclass(frozen=True)
class Problem:
    costs: Floats
    # One a row; zero where there is a budget.
    prices: Floats
    budget: float | None = None

    @property
    def alone(self) -> Floats:
        """The objective if each row were the only one."""
        return self.costs.sum(axis=1) + self.prices

    def among(self, rows: Ints) -> Problem:
        return Problem(self.costs[rows], self.prices[rows], self.budget)

    def objective(self, shares: Floats) -> float:
        spent = self.prices @ shares.max(axis=1)
        return float((self.costs * shares).sum(dtype=float) + spent)

    def cheapest_shares(self, heights: Floats) -> Floats:
        """Fill each target from its cheapest rows up, none above its height.

        ``heights`` sum to at least one, and are first scaled into the budget.
        """
        rows = np.flatnonzero(heights)
        heights = heights.astype(float)
        if self.budget is not None:
            heights *= self.budget / heights.sum()
        order = rows[np.argsort(self.costs[rows], axis=0, kind="stable")]
        filled = np.minimum(heights[order].cumsum(axis=0), 1)
        shares = np.zeros(self.costs.shape)
        np.put_along_axis(shares, order, np.diff(filled, axis=0, prepend=0), axis=0)
        return shares

    def savings(self, bids: Floats) -> Floats:
        """What each row would save each target, against what that bids to pay."""
        return np.maximum(bids - self.costs, 0)

    def lower_bound(self, bids: Floats, gains: Floats) -> float:
        """The Lagrangian dual at any bids; ``gains`` sums each row's savings."""
        profits = np.sort(np.maximum(gains - self.prices, 0))[::-1]
        budget = len(gains) if self.budget is None else self.budget
        heights = np.clip(budget - np.arange(len(gains)), 0, 1)
        return float(bids.sum(dtype=float) - np.vecdot(profits, heights, dtype=float))
