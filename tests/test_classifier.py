"""The Python interface, on a real backbone."""

import pickle
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import SMALL, pictures_and_labels, smooth_picture

import manyway
from manyway import Classifier, ManywayError, ManywayWarning
from manyway.fitting import race
from manyway.fitting.presets import PRESETS, Preset
from manyway.learners.engines.on_openvino import OpenVinoEngine
from manyway.learners.pool import DEFAULT_BACKBONES, MOBILENET


@pytest.fixture(scope="module")
def support(glyphs):
    return pictures_and_labels(glyphs / "support")


@pytest.fixture(scope="module")
def queries(glyphs):
    return pictures_and_labels(glyphs / "query")


@pytest.mark.parametrize("method", ["adaptive", "prototypes", "simpleshot"])
def test_each_method_learns_and_survives_saving(method, support, queries, tmp_path):
    model = Classifier(method, learners=SMALL).fit(*support)
    assert model.score(*queries) >= (0.9 if method == "adaptive" else 0.3)
    model.save(tmp_path / "m.mw")
    loaded = manyway.load(tmp_path / "m.mw")
    assert loaded.identify(queries[0]) == model.identify(queries[0])
    assert loaded.info() == model.info()
    assert (
        clone(loaded).fit(*support).predict(queries[0]) == model.predict(queries[0])
    ).all()


def test_every_kind_of_input_gives_one_answer(model, queries):
    path = queries[0][3]
    image = Image.open(path)
    pixels = np.asarray(image.convert("RGB"))
    kinds = [path, str(path), path.read_bytes(), image, image, pixels, pixels / 255]
    probabilities = model.predict_proba(kinds)
    np.testing.assert_allclose(probabilities, probabilities[[0] * 7], atol=1e-5)
    for alone in kinds:
        assert list(model.predict(alone)) == [queries[1][3]]
    assert model.predict([]).shape == (0,)
    assert model.predict_proba([]).shape == (0, 12)


@pytest.mark.parametrize(
    "labels",
    [
        [30, -7, 2**40],
        ["007", "=1+1", "漢字"],
        [0.5, 2.0, 1e-3],
        [True, False, True],
        np.array([3, 1, 2], np.uint8),
        np.array(["b", "a", "c"], object),
    ],
)
def test_labels_come_back_as_given(labels, tmp_path):
    pictures = [smooth_picture(seed) for seed in range(3)]
    model = Classifier("prototypes", learners=SMALL).fit(pictures, labels)
    model.save(tmp_path / "m.mw")
    for each in (model, manyway.load(tmp_path / "m.mw")):
        answers = each.predict(pictures)
        assert answers.dtype == np.asarray(labels).dtype
        assert list(answers) == list(labels)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", 1], "mix text and numbers"),
        (["a", None], "label 1 is None"),
        ([1.0, np.nan], "label 1 is nan"),
        (["a"], "2 pictures but 1 labels"),
        (["a", "a"], "at least two classes"),
        ("ab", "one label a picture"),
        (None, "labels are missing"),
    ],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(ManywayError, match=message):
        Classifier(learners=SMALL).fit([smooth_picture(0), smooth_picture(1)], labels)


def test_scikit_learn_tools(support, queries):
    model = Classifier(learners=SMALL)
    with pytest.raises(NotFittedError):
        model.predict(queries[0])
    assert clone(model).get_params() == model.get_params()
    assert cross_val_score(model, *support, cv=2).min() > 0.6
    opening = FunctionTransformer(lambda paths: [Image.open(path) for path in paths])
    assert make_pipeline(opening, model).fit(*support).score(*queries) >= 0.9
    search = GridSearchCV(model, {"method": ["prototypes", "adaptive"]}, cv=2)
    assert search.fit(*support).best_params_ == {"method": "adaptive"}


def test_embedder_and_head_compose(support, queries):
    embedder = manyway.Embedder(SMALL).fit()
    pipeline = make_pipeline(embedder, manyway.AdaptiveHead(embedder.views_))
    assert pipeline.fit(*support).score(*queries) >= 0.9


def test_fitted_and_loaded_models_pickle(model, model_file, queries, tmp_path):
    for each in (model, manyway.load(model_file)):
        copy = pickle.loads(pickle.dumps(each))
        assert copy.identify(queries[0]) == model.identify(queries[0])
        copy.save(tmp_path / "m.mw")
        assert manyway.load(tmp_path / "m.mw").info() == model.info()


def test_an_answer_does_not_depend_on_its_company(model, support, queries):
    crowd = model.predict_proba(support[0] + queries[0])[-12:]
    alone = np.concatenate([model.predict_proba([path]) for path in queries[0]])
    np.testing.assert_allclose(alone, crowd, atol=1e-5)


def test_a_damaged_picture_never_shifts_results(model, queries):
    pictures = [queries[0][0], b"damaged", "missing.png", queries[0][1]]
    answers = model.identify(pictures)
    assert [each.label for each in answers] == [
        queries[1][0],
        None,
        None,
        queries[1][1],
    ]
    assert "No such file" in answers[2].error
    with pytest.raises(ManywayError, match="picture 1: not a picture"):
        model.predict(pictures)


def test_fit_names_what_it_leaves_out(glyphs, queries, tmp_path):
    folder = shutil.copytree(glyphs / "support", tmp_path / "support")
    (folder / "a lost class").mkdir()
    (folder / "a lost class" / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    with pytest.warns(ManywayWarning) as caught:
        model = Classifier(learners=SMALL).fit(folder)
    assert "cut.jpg" in str(caught[0].message)
    assert "class 'a lost class'" in str(caught[1].message)
    assert model.score(*queries) >= 0.9


def test_copies_of_a_picture_count_once(model, support):
    doubled = Classifier(learners=SMALL).fit(support[0] * 2, support[1] * 2)
    assert doubled.info() == model.info()


def test_strangers_are_not_known(model, queries):
    assert sum(each.known for each in model.identify(queries[0])) >= 10
    strangers = model.identify([smooth_picture(seed) for seed in range(10)])
    assert not any(each.known for each in strangers)


@pytest.fixture(scope="module")
def many_glyphs(hundred):
    return [pictures_and_labels(hundred / each) for each in ("support", "query")]


def test_one_picture_a_class_gains_from_augmented_copies(many_glyphs):
    (paths, labels), queries = many_glyphs
    models = [
        Classifier(method, learners=SMALL).fit(paths[::5], labels[::5])
        for method in ("adaptive", "simpleshot")
    ]
    assert models[0].expected_accuracy_ is None
    assert models[0].score(*queries) > models[1].score(*queries) + 0.08


def test_losers_of_the_race_see_only_the_sample(
    many_glyphs, no_embeddings, monkeypatch
):
    monkeypatch.setattr(race, "LARGE_TASK", 400)
    monkeypatch.setattr(race, "SAMPLE_RANGE", (150, 150))
    calls, run = {}, OpenVinoEngine.run

    def counting(self, pixels, _):
        calls[pixels.shape[1]] = calls.get(pixels.shape[1], 0) + len(pixels)
        return run(self, pixels)

    monkeypatch.setattr(OpenVinoEngine, "run", counting)
    # So dear that only the smaller of the two sizes can earn its cost.
    monkeypatch.setitem(PRESETS, "default", Preset(pool=DEFAULT_BACKBONES, price=10.0))
    support, queries = many_glyphs
    model = Classifier(learners=MOBILENET, engine="openvino").fit(*support)
    assert model.info()["raced_out"] == [f"{MOBILENET}@224"]
    assert calls == {224: 150, 112: 500}
    assert model.score(*queries) > 0.7


def test_silenced_learners_do_not_run(support, queries, monkeypatch):
    import torch

    class Blind(torch.nn.Module):
        def forward(self, pictures):
            return pictures[:, :, 0, 0] * 0 + 1

    pool = [SMALL, manyway.Backbone(Blind(), size=32)]
    model = Classifier(learners=pool, engine="openvino").fit(*support)
    assert [each["kept"] for each in model.info()["learners"]] == [True, False]
    sizes, run = set(), OpenVinoEngine.run
    monkeypatch.setattr(
        OpenVinoEngine, "run", lambda self, x, _: sizes.add(x.shape[1]) or run(self, x)
    )
    model.predict([smooth_picture(77)])
    assert sizes == {112}


def test_engines_agree_on_photographs(data, tmp_path):
    support, labels = pictures_and_labels(data / "cars" / "support")
    queries = pictures_and_labels(data / "cars" / "query")[0][:100]
    pool = [f"{name}@112" for name in DEFAULT_BACKBONES]
    model = Classifier(learners=pool, engine="openvino").fit(
        support[:100], labels[:100]
    )
    model.save(tmp_path / "m.mw")
    other = manyway.load(tmp_path / "m.mw", engine="torch")
    assert np.mean(other.predict(queries) == model.predict(queries)) >= 0.98
