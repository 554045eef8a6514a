"""SHA-Pipeline's parts, against answers worked out by hand or by another route."""

from itertools import combinations

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial.distance import cdist, pdist, squareform
from support import World, directions, task_of

from manyway.arrays import softmax, unit
from manyway.heads.prototypes import euclidean_state, prototype_state, zscored_state
from manyway.heads.simpleshot import simpleshot_state
from manyway.hierarchy import first_neighbour_levels, tree_distances
from manyway.training import losses
from manyway.training.augment import augment, draw_changes, nudge
from manyway.training.meta import rate_at
from manyway.training.objective import Objective
from manyway.training.settings import Tuning


def logits(state, queries):
    return state.root_logits(lambda view: view.take(np.array(queries, np.float32)))


def test_protonet_gives_the_known_probability():
    state = prototype_state(task_of([0, 1], a=np.eye(2, dtype="f")))
    assert softmax(logits(state, [[1, 0]]))[0, 0] == pytest.approx(0.9999546, abs=1e-7)
    trained = losses.logits_of(torch.eye(2)[:1], torch.eye(2)).softmax(1)
    assert trained[0, 0] == pytest.approx(0.9999546, abs=1e-7)


def test_euclidean_protonet_scores_by_squared_distance():
    world = World(6, width=8)
    (support, labels), (queries, _) = world.draw(3), world.draw(2)
    means = support.reshape(6, 3, 8).mean(axis=1)
    expected = softmax(-cdist(queries, means, "sqeuclidean"))
    state = euclidean_state(task_of(labels, a=support))
    assert softmax(logits(state, queries)) == pytest.approx(expected, abs=0.03)
    trained = losses.logits_of(*map(torch.tensor, (queries, means)), "euclidean")
    assert trained.softmax(1).numpy() == pytest.approx(expected, abs=1e-4)


def test_simpleshot_centres_on_the_base_mean():
    task = task_of([0, 1], a=np.array([[2, 1], [1, 3]], "f"))
    state = simpleshot_state(task, np.ones(2, "f"))
    assert 1 - logits(state, [[3, 2]])[0] / 5 == pytest.approx(
        [0.2111, 1.1056], abs=1e-4
    )
    assert not state.remark
    assert "support's mean" in simpleshot_state(task).remark


def test_zscore_is_over_one_vector():
    found = losses.zscore(torch.tensor([[1.0, 2, 3], [7, 7, 7]]))
    assert found.flatten() == pytest.approx([-1.2247, 0, 1.2247, 0, 0, 0], abs=1e-4)


def test_the_zscored_head_matches_scipy():
    world = World(7)
    (support, labels), (queries, _) = world.draw(3), world.draw(2)
    support, queries = support + 3, queries + 5
    means = stats.zscore(support, axis=1).reshape(7, 3, -1).mean(axis=1)
    expected = 10 * (1 - cdist(stats.zscore(queries, axis=1), means, "cosine"))
    found = logits(zscored_state(task_of(labels, a=support)), queries)
    assert found == pytest.approx(expected, abs=5e-3)


def test_tree_distances_are_the_known_ones():
    levels = first_neighbour_levels(directions(0, 1, 10, 11, 90, 91, 100, 101))
    assert [each.max() + 1 for each in levels] == [4, 2]
    assert tree_distances(levels, 8)[0].tolist() == [0, 1, 2, 2, 3, 3, 3, 3]


def cpcc_of(prototypes):
    return losses.cpcc(prototypes, losses.tree_of(prototypes)[0])


def test_cpcc_is_pearsons_correlation():
    known = cpcc_of(torch.tensor(directions(0, 10, 90, 100)))
    assert known == pytest.approx(0.97747, abs=1e-5)
    points = torch.tensor(np.random.default_rng(0).normal(size=(37, 5)))
    tree = squareform(losses.tree_of(points)[0].numpy())
    assert cpcc_of(points) == pytest.approx(
        stats.pearsonr(pdist(points, "cosine"), tree)[0]
    )


def test_a_flat_tree_adds_nothing_and_is_counted():
    def gradient(loss, classes):
        drawn = np.random.default_rng(0).normal(size=(2 * classes, 6))
        features = torch.tensor(drawn, requires_grad=True)
        objective = Objective(Tuning(loss=loss))
        objective(features, np.arange(classes), np.random.default_rng(0)).backward()
        return features.grad, objective.flat_steps

    assert gradient("cpcc", 3)[0].equal(gradient("prototypes", 3)[0])
    assert (gradient("cpcc", 3)[1], gradient("cpcc", 30)[1]) == (1, 0)
    assert not gradient("cpcc", 30)[0].allclose(gradient("prototypes", 30)[0])


def test_the_papers_loss_is_a_sum():
    features = torch.tensor(np.random.default_rng(0).normal(size=(12, 6)))
    mean, total = (
        Objective(Tuning(loss="prototypes", tuning=style))(
            features, np.arange(6) % 3, None
        )
        for style in ("literal", "paper")
    )
    assert total == pytest.approx(6 * mean)


def test_the_triplet_loss_gives_the_known_answers():
    margin = losses.margins(torch.tensor([[0, 2], [2, 0]]), 2, torch.full((2,), 0.2))
    assert margin[0, 1] == pytest.approx(1)
    a, p, n = torch.tensor([[[1.0, 0]], [[-1, 0]], [[0, 1]]])
    assert losses.triplet_hinge(a, p, n, margin[0, 1]) == pytest.approx(3)
    assert losses.triplet_hinge(a, n, p, margin[0, 1]) == 0
    uneven = losses.margins(torch.ones(2, 2), 2, torch.tensor([0.1, 0.3]))
    assert uneven[0, 1] == pytest.approx(0.8 / 2 + 0.2 - 0.1 + 0.3)


def test_spreads_are_over_distinct_pairs():
    units = unit(np.random.default_rng(0).normal(size=(9, 4)))
    labels = np.array([0, 1, 0, 2, 1, 0, 2, 0, 1])
    expected = [
        np.mean([1 - a @ b for a, b in combinations(units[labels == label], 2)])
        for label in range(3)
    ]
    found = losses.class_spreads(torch.tensor(units), torch.tensor(labels), 3)
    assert found.numpy() == pytest.approx(expected)


def test_triplets_reach_every_other_picture():
    labels = np.array([2, 0, 1, 0, 2, 1, 0])
    anchors = np.tile(np.arange(7), 200)
    positives, negatives = losses.draw_triplets(
        labels, anchors, np.random.default_rng(0)
    )
    for anchor, label in enumerate(labels):
        own = set(np.flatnonzero(labels == label))
        assert set(positives[anchors == anchor]) == own - {anchor}
        assert set(negatives[anchors == anchor]) == set(range(7)) - own


def test_augmentation_does_each_thing_as_stated():
    picture = torch.tensor(
        np.random.default_rng(0).normal(size=(1, 3, 16, 16)), dtype=torch.float
    )

    def changed(at, value):
        changes = np.full((1, 6), 0.5, np.float32)
        changes[0, at] = value
        return augment(picture, changes)

    def close(first, second):
        return torch.allclose(first, second.expand_as(first), atol=1e-5)

    assert close(changed(0, 0.9), picture)
    assert close(changed(0, 0.1), picture.flip(3))
    assert close(changed(1, 0), picture - 0.5)
    assert close(changed(2, 0), picture.mean(1, keepdim=True))
    assert close(changed(3, 0), (picture + picture.mean()) / 2)
    down, left = changed(4, 0), changed(5, 0.999)
    assert close(down[:, :, 2:], picture[:, :, :-2]) and not down[:, :, :2].any()
    assert close(left[..., :-2], picture[..., 2:]) and not left[..., -2:].any()
    many = picture.expand(5, -1, -1, -1)
    changes = draw_changes(5, np.random.default_rng(1))
    assert close(augment(many, changes)[3:], augment(many[3:], changes[3:]))


def test_a_nudge_moves_a_picture_and_adds_no_border():
    pictures = torch.ones(20, 3, 16, 16)
    pictures[..., 8, 8] = 0
    moved = nudge(pictures, np.random.default_rng(0))
    dots = (moved[:, 0] == 0).nonzero()[:, 1:]
    assert len(dots) == 20 and (dots.min(), dots.max()) == (6, 10)


def test_the_rate_warms_up_then_decays():
    rates = [rate_at(progress, 5e-5) for progress in (0, 0.025, 0.05, 0.525, 1)]
    assert rates == pytest.approx([1e-6, 2.55e-5, 5e-5, 2.5e-5, 0])
