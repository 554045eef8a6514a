"""The scale of row prices in sparse subset selection."""

import numpy as np

from manyway.arrays import Floats


def largest_price(costs: Floats) -> float:
    """Estimate the price that leaves one row of ``costs`` (candidates, targets).

    This is AS3's alpha_max. It is no guarantee: more rows may stay.
    """
    best = costs[costs.sum(axis=1).argmin()]
    return float(np.abs(costs - best).sum(axis=1).max() / 2)
