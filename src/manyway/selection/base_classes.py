"""Choosing the base classes that are most like a task's novel classes (AS3)."""

import numpy as np

from manyway.arrays import Floats, Ints, unit
from manyway.errors import ManywayError, warn
from manyway.selection.sparse import select_within

MODES = ("ranking", "cover", "random")


def select_classes(
    base: Floats,
    domains: Ints,
    novel: Floats,
    budget: int,
    mode: str = "ranking",
    seed: int = 0,
) -> Ints:
    """The sorted indices of the base classes kept, after the domain drop rule.

    Parameters
    ----------
    base : ndarray of shape (n_base, n_features)
    domains : ndarray of shape (n_base,)
        Each base class's domain, numbered from zero.
    novel : ndarray of shape (n_novel, n_features)
        A repeated row counts each time.
    budget : int
        The most classes to keep.
    mode : {"ranking", "cover", "random"}
    seed : int
        For ``random``.
    """
    return drop_domains(choose_classes(base, novel, budget, mode, seed), domains)


def check_request(n_base: int, budget: int, mode: str, seed: int) -> None:
    if mode not in MODES:
        raise ManywayError(f"no mode is called {mode!r}. Choose {', '.join(MODES)}.")
    if not 1 <= budget <= n_base:
        raise ManywayError(
            f"the budget must be from 1 to the {n_base:,} base classes; got {budget}."
        )
    if seed < 0:
        raise ManywayError(f"the seed must not be negative; got {seed}.")


def choose_classes(
    base: Floats, novel: Floats, budget: int, mode: str, seed: int
) -> Ints:
    """``select_classes`` before any domain is dropped."""
    check_request(len(base), budget, mode, seed)
    if mode == "random":
        return np.sort(np.random.default_rng(seed).permutation(len(base))[:budget])
    if not (len(novel) and base.shape[1:] == novel.shape[1:]):
        raise ManywayError(
            "expected base and novel classes as rows of one width; got shapes "
            f"{base.shape} and {novel.shape}."
        )
    if not (np.isfinite(base).all() and np.isfinite(novel).all()):
        raise ManywayError("the classes' vectors hold NaN or infinity.")
    base, novel = unit(base.astype(float)), unit(novel.astype(float))
    if mode == "cover":
        return _cover(base, novel, budget)
    # Not a matrix product, whose rounding can split a tie between equal rows.
    likeness = (base * novel.sum(axis=0)).sum(axis=1)
    return np.sort(np.argsort(-likeness, kind="stable")[:budget])


def drop_domains(chosen: Ints, domains: Ints) -> Ints:
    """Leave out each domain that retains at most five, or a tenth, of its classes."""
    sizes = np.bincount(domains)
    retained = np.bincount(domains[chosen], minlength=len(sizes))
    stays = retained > np.maximum(5, sizes // 10)
    if not stays.any():
        stays[retained.argmax()] = True
        warn(
            "every domain retains too few classes to train on, so the one with most "
            f"({retained.max():,}) is kept."
        )
    return chosen[stays[domains[chosen]]]


def _cover(base: Floats, novel: Floats, budget: int) -> Ints:
    # A repeated class is one column that weighs more; equal base rows are one row.
    novel, repeats = np.unique(novel, axis=0, return_counts=True)
    firsts = np.sort(np.unique(base, axis=0, return_index=True)[1])
    costs = (1 - base[firsts] @ novel.T) * repeats
    rows: Ints = np.unique(costs.argmin(axis=0))
    if len(rows) > budget:
        rows = select_within(costs, budget).rows
    # A fractional optimum has more rows than the budget, so shed the least missed.
    while len(rows) > budget:
        offered = costs[rows]
        best, second = np.partition(offered, 1, axis=0)[:2]
        missed = np.bincount(offered.argmin(axis=0), second - best, len(rows))
        rows = np.delete(rows, len(rows) - 1 - missed[::-1].argmin())
    return firsts[rows]
