"""Heads on feature arrays, against answers reached another way."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestCentroid
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import World, task_of

from manyway import AdaptiveHead, ManywayError, PrototypeHead, SimpleShotHead
from manyway.fitting.outcomes import calibration_error
from manyway.heads import fairness, selection
from manyway.heads.adaptive import fit_adaptive
from manyway.heads.metric import measure
from manyway.heads.prototypes import prototype_state
from manyway.heads.simpleshot import simpleshot_state
from manyway.heads.task import draw_folds

HEADS = [AdaptiveHead, PrototypeHead, SimpleShotHead]


@parametrize_with_checks([head() for head in HEADS])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_prototypes_known_answer():
    state = prototype_state(task_of([0, 1], x=np.eye(2)))
    probabilities, _ = state.score({"x": np.array([[1.0, 0.0]])})
    assert probabilities[0, 0] == pytest.approx(0.9999546, abs=1e-7)


def test_simpleshot_known_answer():
    # The third picture brings the mean to (1, 1).
    task = task_of([0, 1, 2], x=np.array([[2.0, 1], [1, 3], [0, -1]]))
    logits = simpleshot_state(task).root_logits(lambda _: np.array([[3, 2]], "f"))
    assert 1 - logits[0, :2] / 5 == pytest.approx([0.2111, 1.1056], abs=1e-4)


def test_simpleshot_matches_nearest_centroid():
    world = World(20)
    (features, labels), (queries, _) = world.draw(np.arange(20) % 4 + 2), world.draw(5)
    mean = features.mean(axis=0)
    expected = NearestCentroid().fit(normalize(features - mean), labels)
    answers = SimpleShotHead().fit(features, labels).predict(queries)
    assert (answers == expected.predict(normalize(queries - mean))).all()


def whitened_cosines(features, labels, queries, shrinkage):
    """The design's formula, literally, in float64."""
    features, queries = normalize(features.astype(float)), normalize(queries)
    means = np.array([features[labels == c].mean(axis=0) for c in np.unique(labels)])
    covariance = np.cov((features - means[labels]).T)
    sphere = np.trace(covariance) / len(covariance) * np.eye(len(covariance))
    root = np.linalg.cholesky(
        np.linalg.inv((1 - shrinkage) * covariance + shrinkage * sphere)
    )
    centre = means.mean(axis=0)
    return 1 - cdist((queries - centre) @ root, (means - centre) @ root, "cosine")


@pytest.mark.parametrize("width", [17, 201], ids=["covariance", "gram"])
@pytest.mark.parametrize("shrinkage", [0.05, 0.85])
def test_metric_and_its_folds_match_literal_refits(width, shrinkage):
    world = World(11, width)
    features, labels = world.draw([1, 2, 3, 5, 12, 4, 1, 7, 2, 23, 5])
    task = task_of(labels, x=features)
    metric = measure(task, task.source.views[0])
    queries, _ = world.draw(2)
    np.testing.assert_allclose(
        metric.term(shrinkage).scores(queries.copy()),
        whitened_cosines(features, labels, queries, shrinkage),
        atol=2e-3,
    )
    for fold in draw_folds(task, np.random.default_rng(0)):
        rest = np.delete(np.arange(len(labels)), fold)
        (cosines,) = metric.held_out(task, fold, np.arange(11), [shrinkage])
        expected = whitened_cosines(
            features[rest], labels[rest], features[fold], shrinkage
        )
        np.testing.assert_allclose(cosines, expected, atol=2e-3)


@pytest.mark.parametrize("seed", range(20))
def test_folds_are_disjoint_and_never_empty_a_class(seed):
    random = np.random.default_rng(seed)
    labels = random.permutation(np.repeat(np.arange(9), random.integers(1, 8, 9)))
    task = task_of(labels, x=np.zeros((len(labels), 1)))
    folds = draw_folds(task, random)
    assert sorted(np.concatenate(folds)) == list(
        np.flatnonzero(task.counts[labels] > 1)
    )
    assert all(task.without(fold).min() >= 1 for fold in folds)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("shots", [[1, 1], [1, 2], [2, 2], [1, 1, 40], [3] * 7])
def test_any_shots_from_one_and_any_classes_from_two(head, shots):
    world = World(len(shots), noise=0.1, nuisance=0.1)
    queries, truth = world.draw(4)
    probabilities = head().fit(*world.draw(shots)).predict_proba(queries)
    assert (probabilities.argmax(axis=1) == truth).all()
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("shots", [1, 5])
def test_identical_features_give_even_odds(head, shots):
    features = np.ones((4 * shots, 9))
    fitted = head().fit(features, np.repeat(np.arange(4), shots))
    np.testing.assert_allclose(fitted.predict_proba(features[:1]), 0.25, atol=1e-3)


def test_adaptive_sees_past_nuisance():
    world = World(60)
    support, queries = world.draw(5), world.draw(10)
    assert PrototypeHead().fit(*support).score(*queries) < 0.5
    assert AdaptiveHead().fit(*support).score(*queries) > 0.95


@pytest.mark.parametrize("head", HEADS)
def test_confidence_and_expected_accuracy_hold_on_new_pictures(head):
    world = World(150, noise=1.5, nuisance=0.7)
    fitted = head().fit(*world.draw(8))
    queries, truth = world.draw(20)
    probabilities, familiarity = fitted.state_.score({"features": queries})
    right = probabilities.argmax(axis=1) == truth
    assert 0.4 < right.mean() < 0.95
    # Held-out pictures face means of fewer pictures, so the estimate errs low.
    assert -0.08 < fitted.expected_accuracy_ - right.mean() < 0.02
    assert calibration_error(probabilities.max(axis=1), right) < 0.06
    assert 0.02 < np.mean(familiarity < fitted.state_.confidence.threshold(0.05)) < 0.09


def test_random_labels_are_not_believed():
    features = np.random.default_rng(0).normal(size=(250, 400))
    head = AdaptiveHead().fit(features[:200], np.repeat(np.arange(40), 5))
    assert head.expected_accuracy_ < 0.08
    assert head.predict_proba(features[200:]).max() < 0.15


def test_a_useless_learner_is_silenced_and_complementary_ones_kept():
    first, labels = World(60, 12, noise=0.8, nuisance=0, seed=1).draw(5)
    second, _ = World(60, 12, noise=0.8, nuisance=0, seed=2).draw(5)
    noise = np.random.default_rng(3).normal(size=first.shape)
    task = task_of(labels, noise=noise, first=first, second=second)
    assert fit_adaptive(task).state.learners == {"first", "second"}


def test_a_learner_must_earn_its_cost():
    features, labels = World(60, 12, noise=0.8, nuisance=0).draw(5)
    task = task_of(
        labels, costs={"dear": 50, "cheap": 1}, dear=features, cheap=features
    )
    assert fit_adaptive(task).state.learners == {"cheap"}


def test_a_solved_task_buys_no_second_learner(monkeypatch):
    first, labels = World(60, 12, noise=0.25, nuisance=0, seed=1).draw(5)
    second, _ = World(60, 12, noise=0.25, nuisance=0, seed=2).draw(5)
    task = task_of(labels, costs={"a": 1, "b": 60}, a=first, b=second)
    task.source.views[1] = replace(task.source.views[1], prior=(0, 0, 0, 0))
    assert fit_adaptive(task).state.learners == {"a"}
    monkeypatch.setattr(selection, "_LOSS_FLOOR", 0.0)
    assert fit_adaptive(task).state.learners == {"a", "b"}


def test_single_pictures_hold_their_own(monkeypatch):
    world = World(80, noise=1.1, nuisance=0)
    support, (queries, truth) = world.draw([1, 20] * 40), world.draw(10)

    def singles_and_all():
        right = AdaptiveHead().fit(*support).predict(queries) == truth
        return right[truth % 2 == 0].mean(), right.mean()

    singles, overall = singles_and_all()
    monkeypatch.setattr(fairness, "_NOISE", 0.0)
    uncorrected = singles_and_all()
    assert singles > uncorrected[0] + 0.05
    assert overall > uncorrected[1]


def test_views_are_checked():
    with pytest.raises(ManywayError, match="within the 48 columns"):
        AdaptiveHead({"wide": [(0, 49)]}).fit(*World(3).draw(2))


def test_calibration_error_by_hand():
    # Bins: (0.9, 0.9) half right, and 0.3 right.
    error = calibration_error([0.9, 0.9, 0.3], [1, 0, 1])
    assert error == pytest.approx(2 / 3 * 0.4 + 1 / 3 * 0.7)


def test_pictures_that_barely_differ_still_fit():
    random = np.random.default_rng(0)
    for noise in np.geomspace(3e-6, 3e-4, 12):
        features = (1 + noise * random.normal(size=(20, 300))).astype("f")
        state = fit_adaptive(task_of(np.arange(20) // 4, a=features)).state
        assert np.isfinite(state.score({"a": features})[0]).all()
