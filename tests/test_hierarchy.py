import tracemalloc
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree
from support import World, domains, task_of

from manyway import AdaptiveHead
from manyway.heads import branches
from manyway.heads.adaptive import fit_adaptive
from manyway.hierarchy import first_neighbour_levels, folder_levels
from manyway.selection.subsets import best_subset


def test_first_neighbour_known_answer():
    angles = np.radians([0, 1, 10, 11, 90, 91, 100, 101])
    levels = first_neighbour_levels(np.column_stack([np.cos(angles), np.sin(angles)]))
    assert [list(level) for level in levels] == [
        [0, 0, 1, 1, 2, 2, 3, 3],
        [0, 0, 0, 0, 1, 1, 1, 1],
    ]


def test_blocked_clusters_match_tree_search():
    points = np.random.default_rng(0).normal(size=(1301, 8))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    expected = DisjointSet(range(len(points)))
    for point, nearest in KDTree(points).query(points, k=2)[1]:
        expected.merge(point, nearest)
    clusters = first_neighbour_levels(points)[0]
    for point, cluster in enumerate(clusters):
        assert set(np.flatnonzero(clusters == cluster)) == expected.subset(point)


def test_folders_give_levels_finest_first():
    levels = folder_levels([("a", "x"), ("a", "y"), ("b",), ("b",)])
    assert [list(level) for level in levels] == [[0, 1, 2, 2], [0, 0, 1, 1]]


def accuracy(state, queries, truth):
    return np.mean(state.score({"x": queries})[0].argmax(axis=1) == truth)


def test_branches_gain_where_domains_vary_differently():
    (features, labels), queries = domains(4, 50)
    state = fit_adaptive(task_of(labels, x=features)).state
    assert len(state.branches) >= 3
    flat = replace(state, branches=())
    assert accuracy(state, *queries) > accuracy(flat, *queries) + 0.05

    # Routing is soft: a branch keeps exactly the probability that the root gave it.
    refined, rough = (each.score({"x": queries[0]})[0] for each in (state, flat))
    for branch in state.branches:
        np.testing.assert_allclose(
            refined[:, branch.classes].sum(axis=1),
            rough[:, branch.classes].sum(axis=1),
            atol=1e-5,
        )


def test_the_users_folders_are_a_candidate_tree(monkeypatch):
    monkeypatch.setattr(branches, "first_neighbour_levels", lambda _: [])
    (features, labels), _ = domains(3, 50)
    assert not fit_adaptive(task_of(labels, x=features)).state.branches
    taxonomy = [(f"domain {label // 50}",) for label in range(150)]
    state = fit_adaptive(task_of(labels, taxonomy, x=features)).state
    assert sorted(branch.classes[0] for branch in state.branches) == [0, 50, 100]


def test_a_meaningless_tree_is_not_kept():
    features, labels = World(200, noise=1.3).draw(5)
    taxonomy = [(str(label % 4),) for label in range(200)]
    assert not fit_adaptive(task_of(labels, taxonomy, x=features)).state.branches


def test_many_classes_need_no_array_of_all_pictures_by_all_classes():
    world = World(12_000, 32, noise=0.4)
    support, (queries, truth) = world.draw(3), world.draw(1)
    tracemalloc.start()
    head = AdaptiveHead().fit(*support)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12_000 * 12_000 * 4
    assert head.score(queries[::10], truth[::10]) > 0.9


@pytest.mark.parametrize("seed", range(10))
def test_subset_search(seed):
    costs = np.random.default_rng(seed).random((6, 9))

    def cost(subset):
        return costs[list(subset)].min(axis=0).sum() + 0.3 * len(subset)

    every = [each for size in range(1, 7) for each in combinations(range(6), size)]
    assert cost(best_subset(6, cost)) == min(map(cost, every))
    local = set(best_subset(6, cost, exact_up_to=0))
    near = [each for each in every if len(local ^ set(each)) == 1]
    assert cost(local) <= min(map(cost, near))
    assert best_subset(6, lambda _: 0.0) == (0,)
