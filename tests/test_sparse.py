"""Sparse subset selection, against known answers and SciPy's LP solver."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import brentq, linprog

from manyway.arrays import unit
from manyway.errors import ManywayError, ManywayWarning
from manyway.selection.price import largest_price
from manyway.selection.sparse import FAST, PLAIN, Settings, select_priced, select_within
from manyway.selection.thresholds import levels, levels_within

THREE = np.array([[0, 0, 1], [1, 1, 0], [0.4, 0.4, 0.4]])
TIGHT = replace(FAST, gap=1e-5)
both_ways = pytest.mark.parametrize("settings", [PLAIN, TIGHT], ids=["plain", "fast"])


def lp_optimum(costs, price=0.0, budget=None):
    """The variables are the shares, row by row, and then each row's height."""
    m, n = costs.shape
    below = [
        [sparse.eye_array(m * n), -sparse.kron(sparse.eye_array(m), np.ones((n, 1)))]
    ]
    limits = np.zeros(m * n)
    if budget is not None:
        below.append([None, np.ones((1, m))])
        limits = np.append(limits, budget)
    sums = sparse.hstack([sparse.eye_array(n)] * m + [sparse.coo_array((n, m))])
    weights = np.append(costs, np.broadcast_to(price, m))
    return linprog(weights, sparse.block_array(below), limits, sums, np.ones(n)).fun


def uniform_costs(shape, seed):
    return np.random.default_rng(seed).random(shape)


def clustered_costs(shape, seed):
    """Cosine distances between vectors drawn round 30 centres."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(30, 64))
    rows, columns = (
        unit(random.choice(centres, n) + random.normal(size=(n, 64))) for n in shape
    )
    return 1 - rows @ columns.T


def checked_objective(found, costs, price=0.0, budget=np.inf):
    heights = found.shares.max(axis=1)
    assert found.converged
    assert found.shares.min() >= 0
    assert found.shares.sum(axis=0) == pytest.approx(1, abs=1e-4)
    assert heights.sum() <= budget + 1e-9
    objective = (costs * found.shares).sum() + (price * heights).sum()
    assert found.objective == pytest.approx(objective)
    return objective


@both_ways
@pytest.mark.parametrize(
    ("price", "rows", "objective"), [(0.5, [0, 1], 1), (2, [0], 3)]
)
def test_a_higher_price_keeps_fewer_rows(settings, price, rows, objective):
    found = select_priced(THREE, price, settings)
    assert found.rows.tolist() == rows
    assert found.objective == pytest.approx(objective, abs=1e-4)


@both_ways
def test_an_optimum_may_be_fractional(settings):
    found = select_priced(2 * np.eye(3), 1, settings)
    assert found.objective == pytest.approx(1.5, abs=1e-4)
    assert found.shares == pytest.approx((1 - np.eye(3)) / 2, abs=1e-4)


@both_ways
@pytest.mark.parametrize("seed", range(15))
def test_small_problems_agree_with_the_lp_solver(settings, seed):
    costs, random = uniform_costs((8, 12), seed), np.random.default_rng([seed, 1])
    for price in random.uniform(0.05, 2), random.uniform(0.05, 2, 8):
        reached = checked_objective(select_priced(costs, price, settings), costs, price)
        assert reached == pytest.approx(lp_optimum(costs, price), abs=1e-4)
    budget = random.uniform(1, 5)
    found = select_within(costs, budget, settings)
    reached = checked_objective(found, costs, budget=budget)
    assert reached == pytest.approx(lp_optimum(costs, budget=budget), abs=1e-4)


@pytest.mark.parametrize("draw", [uniform_costs, clustered_costs])
@pytest.mark.parametrize("budget", [None, 1, 6.5, 25])
def test_working_sets_come_within_the_promised_gap(draw, budget):
    costs = 37 * draw((151, 43), seed=3)
    if budget is None:
        price = 0.1 * largest_price(costs)
        reached = checked_objective(select_priced(costs), costs, price)
    else:
        price = 0.0
        reached = checked_objective(select_within(costs, budget), costs, budget=budget)
    assert reached == pytest.approx(lp_optimum(costs, price, budget), rel=FAST.gap)


def test_rows_do_not_come_and_go_for_ever():
    # Nearly enough for each target's nearest row, where many rows are on the margin.
    assert select_within(uniform_costs((1000, 200), seed=1), 130).converged


def test_free_rows_give_each_target_its_first_cheapest():
    costs = np.array([[3.0, 1, 2], [0, 1, 2], [0, 5, 1]])
    for found in select_priced(costs, 0), select_within(costs, 3):
        assert found.shares.argmax(axis=0).tolist() == [1, 0, 2]
        assert found.objective == 2


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (4, 1), (50, 3)])
@pytest.mark.parametrize("cost", [0.0, -2.0])
def test_equal_costs_need_one_row(shape, cost):
    found = select_priced(np.full(shape, cost), 0.3)
    assert found.objective == pytest.approx(cost * shape[1] + 0.3, rel=1e-3)


def test_the_largest_price_is_half_the_furthest_row_from_the_best():
    assert largest_price(THREE) == 1.5


@pytest.mark.parametrize("start", [-9.0, 0.3, 9.0])
def test_thresholds_match_root_finding_from_any_start(start):
    values, starts = uniform_costs((7, 11), seed=0), np.full(7, start)
    values[2] /= 20

    def roots(excess):
        return np.array(
            [
                brentq(lambda x, v: (v - x).clip(0).sum() - excess, -9, 9, args=(row,))
                for row in values
            ]
        )

    assert levels(values, 1, starts) == pytest.approx(roots(1))
    excess = brentq(lambda each: roots(each).clip(0).sum() - 2, 1e-6, 11)
    found, cut = levels_within(values, 2, starts)
    assert cut == pytest.approx(excess)
    assert found == pytest.approx(roots(excess).clip(0))
    assert found[2] == 0


def test_stopping_early_is_reported_and_still_feasible():
    with pytest.warns(ManywayWarning, match="did not converge in 4 iterations"):
        found = select_within(uniform_costs((90, 30), 0), 3, Settings(iterations=4))
    assert not found.converged
    assert found.shares.sum(axis=0) == pytest.approx(1)
    assert found.shares.max(axis=1).sum() <= 3 + 1e-9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: select_priced(THREE * np.nan), "NaN"),
        (lambda: select_priced(THREE[0]), "matrix"),
        (lambda: select_priced(THREE[:0]), "matrix"),
        (lambda: select_priced(THREE, -1), "price"),
        (lambda: select_priced(THREE, np.ones(2)), "one a row"),
        (lambda: select_within(THREE, 0.9), "at least 1"),
        (lambda: Settings(relaxation=2), "below 2"),
        (lambda: Settings(iterations=0), "positive"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ManywayError, match=message):
        call()
