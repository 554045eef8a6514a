"""Sparse subset selection by ADMM (AS3, Eq. 2 and 5)."""

from dataclasses import dataclass

import numpy as np

from manyway.arrays import Floats, Ints, blocks
from manyway.errors import ManywayError, warn
from manyway.selection.admm import NEWCOMERS, Admm
from manyway.selection.price import largest_price
from manyway.selection.problem import Problem

# Steps between looks at all rows.
_ROUND = 15


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to iterate, for costs scaled into [0, 1].

    With a ``gap``, work on a few rows at a time, in float32, until the objective is
    proved to be within that fraction of the optimum. With None, work on all rows, in
    float64, until both residuals are below ``tolerance``. A ``penalty`` of None follows
    the price.
    """

    penalty: float | None = None
    relaxation: float = 1.7
    gap: float | None = 5e-4
    tolerance: float = 1e-6
    iterations: int = 5000

    def __post_init__(self) -> None:
        numbers = self.penalty, self.gap, self.tolerance, self.iterations
        positive = all(each is None or 0 < each < np.inf for each in numbers)
        if not (positive and 0 < self.relaxation < 2):
            raise ManywayError(
                f"settings must be positive, and relaxation below 2; got {self}."
            )


FAST = Settings()
PLAIN = Settings(penalty=0.2, relaxation=1, gap=None)


@dataclass(frozen=True)
class Selection:
    """``shares`` has the costs' shape, and each of its columns sums to one."""

    shares: Floats
    objective: float
    converged: bool

    @property
    def rows(self) -> Ints:
        return np.flatnonzero(self.shares.max(axis=1) > 1e-3)


def select_priced(
    costs: Floats, price: Floats | float | None = None, settings: Settings = FAST
) -> Selection:
    """Minimise the shares' cost plus the price of each row's largest share.

    ``costs`` has shape (n_candidates, n_targets). ``price`` is one number or one a
    row; by default a tenth of ``largest_price``.
    """
    costs = _checked(costs)
    prices = np.asarray(0.1 * largest_price(costs) if price is None else price, float)
    usable = np.isfinite(prices) & (prices >= 0)
    if prices.shape not in {(), costs.shape[:1]} or not usable.all():
        raise ManywayError(
            f"give one finite price of zero or more, or one a row; got {price}."
        )
    return _solve(Problem(costs, np.broadcast_to(prices, len(costs))), settings)


def select_within(costs: Floats, budget: float, settings: Settings = FAST) -> Selection:
    """Minimise the shares' cost, with rows' largest shares within ``budget`` in all.

    Shares may be fractions, so more than ``budget`` rows may be selected.
    """
    costs = _checked(costs)
    if not 1 <= budget < np.inf:
        raise ManywayError(f"the budget must be finite and at least 1; got {budget}.")
    return _solve(Problem(costs, np.zeros(len(costs)), budget), settings)


def _checked(costs: Floats) -> Floats:
    costs = np.asarray(costs, float)
    if costs.ndim != 2 or not costs.size:
        raise ManywayError(f"expected a matrix of costs; got shape {costs.shape}.")
    if not np.isfinite(costs).all():
        raise ManywayError("the costs hold NaN or infinity.")
    return costs


def _solve(problem: Problem, settings: Settings) -> Selection:
    heights: Floats = np.zeros(len(problem.costs))
    heights[problem.costs.argmin(axis=0)] = 1
    if not problem.prices.any() and heights.sum() <= (problem.budget or np.inf):
        # Nothing keeps a target from its cheapest row.
        converged = True
    else:
        heights, converged = _iterate(problem, settings)
    if not converged:
        warn(
            f"subset selection did not converge in {settings.iterations:,} iterations, "
            "so its choice may not be the best."
        )
    shares = problem.cheapest_shares(heights)
    return Selection(shares, problem.objective(shares), converged)


def _iterate(problem: Problem, settings: Settings) -> tuple[Floats, bool]:
    """The rows' heights, and whether they converged."""
    # Shares sum to one, so a column's lowest cost is paid whatever is chosen.
    lowest = problem.costs.min(axis=0)
    scale = float((problem.costs - lowest).max()) or 1.0
    dtype = np.float32 if settings.gap else np.float64
    costs, prices = (problem.costs - lowest) / scale, problem.prices / scale
    scaled = Problem(costs.astype(dtype), prices.astype(dtype), problem.budget)
    first = np.argsort(scaled.alone, kind="stable")[
        : NEWCOMERS if settings.gap else None
    ]
    admm = Admm(scaled, first, settings.penalty or 0.2, settings.relaxation)
    upper, lower = np.inf, 0.0
    for steps in blocks(settings.iterations, _ROUND):
        if settings.penalty is None:
            admm.follow_price()
        residual = admm.run(steps.stop - steps.start)
        used = admm.shares.max(axis=1)
        reached = admm.problem.objective(admm.problem.cheapest_shares(used))
        if reached <= upper:
            upper, heights = reached, np.zeros(len(costs))
            heights[admm.rows] = used
        if settings.gap:
            savings = scaled.savings(admm.bids)
            gains = savings.sum(axis=1)
            lower = max(lower, scaled.lower_bound(admm.bids, gains))
            whole = float(upper + lowest.sum() / scale)
            converged = upper - lower <= settings.gap * abs(whole)
            admm.renew_rows(savings, gains)
        else:
            converged = residual < settings.tolerance
        if converged:
            break
    return heights, converged
