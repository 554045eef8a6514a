"""Sparse subset selection by ADMM (AS3, Eq. 2 and 5).

Each target, a column of the costs, is shared among the candidates, its rows. A row's
height is its largest share; heights either have a price or must fit a budget.
"""

from dataclasses import dataclass

import numpy as np

from manyway.arrays import Floats, Ints
from manyway.selection.thresholds import levels, levels_within


@dataclass(frozen=True)
class Selection:
    shares: Floats

    @property
    def rows(self) -> Ints:
        return np.flatnonzero(self.shares.max(axis=1) > 1e-3)


def select_within(costs: Floats, budget: float) -> Selection:
    costs = (costs - costs.min()) / (np.ptp(costs) or 1)
    shares, paid = np.zeros_like(costs), np.zeros_like(costs)
    shares[costs.sum(axis=1).argmin()] = 1
    heights, level = np.zeros(len(costs)), np.zeros(costs.shape[1])
    for _ in range(1000):
        wanted = shares + paid
        heights, _excess = levels_within(np.abs(wanted), budget, heights)
        capped = wanted.clip(-heights[:, None], heights[:, None])
        offers = capped - paid - costs / 0.2
        level = levels(offers.T, 1, level)
        shares = np.maximum(offers - level, 0)
        paid += shares - capped
    return Selection(shares)
