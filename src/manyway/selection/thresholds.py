"""The thresholds behind ADMM's two projections, found without sorting.

A row's excess over a level is convex and piecewise linear in that level. So Newton's
method lands at or below the answer in one step, and then climbs to it exactly. From
the last iteration's answer, that takes a pass or two.
"""

import numpy as np

from manyway.arrays import Floats

# Only rounding, which can leave two steps undoing each other, gets this far.
_MOST_STEPS = 30


def levels(
    values: Floats, excess: Floats | float, start: Floats, floor: float = -np.inf
) -> Floats:
    """Cut each row of ``values`` (m, n) at the level that has ``excess`` above it."""
    level, counts = np.minimum(start, values.max(axis=1)), np.zeros(0)
    for _ in range(_MOST_STEPS):
        above = values >= level[:, None]
        before, counts = counts, above.sum(axis=1, dtype=values.dtype)
        if np.array_equal(before, counts):
            break
        level = np.maximum((np.vecdot(values, above) - excess) / counts, floor)
    return level


def levels_within(values: Floats, budget: float, start: Floats) -> tuple[Floats, float]:
    """Cut one excess off every row, so that the levels sum to at most ``budget``."""
    tops = values.max(axis=1)
    if tops.sum() <= budget:
        return tops, 0.0
    level, counts = start, np.zeros(0)
    for _ in range(_MOST_STEPS):
        above = values >= np.minimum(level, tops)[:, None]
        before, counts = counts, above.sum(axis=1, dtype=values.dtype)
        if np.array_equal(before, counts):
            break
        sums = np.vecdot(values, above)
        # Rows reach zero in order of their sums, which are few enough to sort.
        order = np.argsort(-sums)
        spent = np.cumsum((sums / counts)[order]) - budget
        excess = float((spent / np.cumsum(1 / counts[order])).max())
        level = np.maximum((sums - excess) / counts, 0)
    return level, excess
