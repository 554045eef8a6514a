"""Confidence, evidence, bursts and the audit, on a real backbone."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageFilter
from sklearn.metrics import roc_auc_score
from support import SMALL, World, burst_shot, by_class, pictures_and_labels

import manyway
from manyway import AdaptiveHead, Classifier, ManywayError, ManywayWarning
from manyway.heads.confidence import shortlist


@pytest.fixture(scope="module")
def fitted(hundred):
    return Classifier(learners=SMALL).fit(hundred / "support")


@pytest.fixture(scope="module")
def synthetic():
    world = World(200, noise=1.4, nuisance=0.7)
    features, labels = world.draw(8)
    head = AdaptiveHead().fit(features[labels < 150], labels[labels < 150])
    queries, truth = world.draw(20)
    return head.state_.confidence, *head.state_.score({"features": queries}), truth


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.3])
def test_the_false_reject_rate_is_the_one_asked_for(synthetic, rate):
    confidence, _, familiarity, truth = synthetic
    rejected = familiarity < confidence.threshold(rate)
    assert rate / 2 < rejected[truth < 150].mean() < rate * 1.5
    assert rejected[truth >= 150].mean() > 2 * rate


@pytest.mark.parametrize("coverage", [0.9, 0.98])
def test_shortlists_cover_as_asked(synthetic, coverage):
    confidence, probabilities, _, truth = synthetic
    least = confidence.least_chance(coverage)
    lists = [shortlist(row, coverage, least) for row in probabilities[truth < 150]]
    covered = np.mean([t in each for t, each in zip(truth, lists, strict=False)])
    assert coverage - 0.01 < covered < coverage + 0.04
    assert np.mean(probabilities.argmax(axis=1)[:3000] == truth[:3000]) < 0.88


def test_with_nothing_held_out_a_shortlist_adds_up():
    assert list(shortlist(np.array([0.05, 0.6, 0.25, 0.1]), 0.9, None)) == [1, 2, 3]


def test_evaluate_scores_lacking_labels_as_unknowns(model, hundred):
    paths, labels = pictures_and_labels(hundred / "query")
    with pytest.warns(ManywayWarning, match="scored as unknowns"):
        result = model.evaluate(paths, labels)
    answers, enrolled = model.identify(paths), np.isin(labels, model.classes_)
    known = np.array([each.known for each in answers])
    assert (result.images, result.unknown_images) == (100, 88)
    assert result.unknowns_rejected == pytest.approx(1 - known[~enrolled].mean())
    expected = roc_auc_score(enrolled, [each.familiarity for each in answers])
    assert result.unknown_auroc == pytest.approx(expected) and expected > 0.8


def test_evaluate_notices_support_pictures_even_resaved(model, glyphs, tmp_path):
    folder = shutil.copytree(glyphs / "query", tmp_path / "query")
    assert model.evaluate(folder).in_support == 0
    support = by_class(glyphs / "support")
    shutil.copy(support["digit-one"][0], folder / "digit-two" / "same.png")
    Image.open(support["digit-six"][0]).save(folder / "digit-six/again.jpg", quality=95)
    with pytest.warns(ManywayWarning, match="2 of these.*again.jpg.*same.png"):
        assert model.evaluate(folder).in_support == 2


def test_a_support_picture_is_its_own_evidence(cli, model_file, glyphs):
    picture = by_class(glyphs / "support")["digit-one"][2]
    done = cli("predict", model_file, picture, "--format=jsonl", "--evidence=4")
    first, *rest = json.loads(done.stdout)["evidence"]
    assert (first["path"], first["label"]) == (str(picture), "digit-one")
    assert first["similarity"] == pytest.approx(1, abs=1e-3)
    assert len(rest) == 3 and rest[0]["similarity"] >= rest[-1]["similarity"]


def test_the_folder_is_named_when_only_it_is_sure(glyphs, tmp_path):
    classes = by_class(glyphs / "support")
    for name in ("digit-two", "digit-six", "digit-four"):
        shutil.copytree(classes[name][0].parent, tmp_path / "even" / name)
    for twin in ("a", "b"):
        shutil.copytree(classes["digit-one"][0].parent, tmp_path / "odd/ones" / twin)
    model = Classifier(learners=SMALL).fit(tmp_path)
    (unsure,) = model.identify(classes["digit-one"][0], coverage=0.7)
    (sure,) = model.identify(classes["digit-four"][0], coverage=0.3)
    assert (unsure.coarse, set(unsure.shortlist)) == ("odd/ones", {"a", "b"})
    assert (sure.coarse, sure.label) == (None, "digit-four")


def test_field_pictures_correct_for_drift_and_survive_refits(hundred, tmp_path):
    paths, labels = pictures_and_labels(hundred / "query")
    blurred = [Image.open(path).filter(ImageFilter.GaussianBlur(3)) for path in paths]
    model = Classifier(learners=SMALL).fit(hundred / "support")
    before = model.evaluate(blurred[1::2], labels[1::2])
    model.calibrate(blurred[::2], labels[::2]).save(tmp_path / "m.mw")
    after = (
        manyway.load(tmp_path / "m.mw").refit().evaluate(blurred[1::2], labels[1::2])
    )
    assert before.known < 0.7 and after.known > 0.85
    assert after.accuracy == before.accuracy
    with pytest.raises(ManywayError, match="not in its support; got 0"):
        model.calibrate(hundred / "support")


@pytest.mark.parametrize("method", ["adaptive", "prototypes"])
def test_bursts_do_not_inflate_confidence(method, data):
    classes = list(by_class(data / "cars" / "support").items())[::8]
    paths = [path for _, pictures in classes for path in pictures[:2]]
    labels = [path.parent.name for path in paths]
    honest = Classifier(method, learners=SMALL).fit(paths, labels).info()
    shots = [burst_shot(path, seed) for seed in range(2) for path in paths]
    bursts = Classifier(method, learners=SMALL).fit(paths + shots, labels * 3).info()
    assert honest["near_duplicates"] == 0 and bursts["near_duplicates"] >= 97
    assert bursts["expected_accuracy"] < honest["expected_accuracy"] + 0.12 < 0.7


@pytest.mark.parametrize("method", ["adaptive", "simpleshot"])
def test_audit_finds_what_was_planted(method, hundred):
    paths, labels = (each[:200] for each in pictures_and_labels(hundred / "support"))
    swapped = {str(paths[at]): labels[at] for at in (3, 57, 121, 166)}
    for at in (3, 57, 121, 166):
        labels[at] = labels[at + 20]
    del paths[96:100], labels[96:100]
    model = Classifier(method, learners=SMALL)
    audit = model.fit([*paths, paths[40]], [*labels, labels[150]]).audit()
    (twins,) = [each.pictures for each in audit.duplicates if each.identical]
    assert {each.label for each in twins} == {labels[40], labels[150]}
    assert audit.needs_photos[0].label == labels[95]
    suspects = {each.path: each.suggested for each in audit.mislabelled}
    assert swapped.keys() <= suspects.keys()
    if method == "adaptive":
        assert swapped.keys() <= set(list(suspects)[:6])
        assert swapped.items() <= suspects.items()


def test_audit_pairs_count_held_out_mistakes(fitted):
    audit = fitted.audit()
    # A burst is one mistake, though each of its pictures is listed.
    verdicts = {(s.label, s.suggested, s.probability) for s in audit.mislabelled}
    expected = Counter(frozenset(each[:2]) for each in verdicts)
    found = {frozenset(p.labels): p.mistakes for p in audit.confused if p.mistakes}
    assert found == expected and len(found) > 2


def test_audit_of_one_picture_a_class(cli, glyphs, tmp_path):
    Classifier(learners=SMALL).fit(glyphs / "query").save(tmp_path / "m.mw")
    done = cli("audit", tmp_path / "m.mw", "--json", "--report", tmp_path / "r.html")
    found = json.loads(done.stdout)
    assert not found["mislabelled"] and found["confused"]
    assert len(found["needs_photos"]) == 12
    assert "none found" in cli("audit", tmp_path / "m.mw").stdout
