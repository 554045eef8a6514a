"""Ranking base classes, and ADMM beside SciPy's LP solver, in process CPU seconds."""

import sys
import time

import numpy as np
from common import ROOT, header, row

from manyway.selection.base_classes import select_classes
from manyway.selection.price import largest_price
from manyway.selection.sparse import select_priced, select_within

sys.path.append(str(ROOT / "tests"))
from test_sparse import clustered_costs, lp_optimum, uniform_costs


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def main() -> None:
    random = np.random.default_rng(0)
    base, novel = (random.normal(size=(n, 768)).astype("f") for n in (3144, 1000))
    domains = random.integers(8, size=len(base))
    header("3,144 base classes, 1,000 novel, budget 500", "Seconds")
    for mode in "ranking", "cover":
        _, seconds = timed(select_classes, base, domains, novel, 500, mode)
        row(mode, f"{seconds:.2f}")

    header("Costs", "Form", "LP, s", "ADMM, s", "Times faster", "Above the optimum")
    for name, draw in ("uniform", uniform_costs), ("clustered", clustered_costs):
        # Not a seed that the solver's constants were chosen on.
        costs = draw((1000, 200), seed=2)
        for budget in None, 20, 100:
            if budget:
                found, ours = timed(select_within, costs, budget)
                best, theirs = timed(lp_optimum, costs, 0, budget)
            else:
                found, ours = timed(select_priced, costs)
                best, theirs = timed(lp_optimum, costs, 0.1 * largest_price(costs))
            row(
                name,
                f"budget {budget}" if budget else "default price",
                f"{theirs:.1f}",
                f"{ours:.2f}",
                f"{theirs / ours:.0f}",
                f"{found.objective / best - 1:.3%}",
            )


if __name__ == "__main__":
    main()
