"""Every method goes through the same fit, model file and changes."""

import numpy as np
import pytest
from support import RESNET, VIT, pictures_and_labels

import manyway
from manyway.fitting.methods import METHODS
from manyway.fitting.urt_training import run_urt
from manyway.images.labelled import find_labelled
from manyway.learners.extractor import Extractor

POOL = [RESNET, VIT]


@pytest.fixture(scope="module")
def urt_weights(hundred, tmp_path_factory):
    path = tmp_path_factory.mktemp("urt") / "urt.safetensors"
    domains = {"glyphs": find_labelled([hundred / "support"])}
    run_urt(domains, POOL, path, 5, 0, Extractor("torch"))
    return path


@pytest.mark.parametrize(
    "method", [*METHODS, "protonet:distance=euclidean", "as3:form=paper"]
)
def test_each_method_fits_saves_predicts_and_changes(
    method, glyphs, spare, urt_weights, tmp_path
):
    name = method.partition(":")[0]
    several = name in {"adaptive", "as3", "sur", "urt", "all-learners"}
    if name == "urt":
        method += f":weights={urt_weights}"
    elif name in {"few-shot-baseline", "pmf", "sha-cpcc", "sha-triplet"}:
        method += ":epochs=1,copies=1"
    model = manyway.Classifier(
        method, learners=POOL if several else RESNET, engine="torch"
    )
    queries, truth = pictures_and_labels(glyphs / "query")
    assert model.fit(glyphs / "support").score(queries, truth) > 0.5
    model.save(path := tmp_path / "model.mw")
    loaded = manyway.load(path, engine="torch")
    assert np.array_equal(loaded.predict_proba(queries), model.predict_proba(queries))
    assert str(tmp_path.parent) not in loaded.info()["method"]

    label, pictures = next(iter(spare.items()))
    loaded.add(pictures, label).remove(truth[0]).save(path)
    changed = manyway.load(path, engine="torch")
    assert np.mean(changed.predict(pictures) == label) > 0.5
    assert truth[0] not in changed.refit().classes_
    assert len(changed.audit().needs_photos) == 12
    assert 0 < changed.identify(pictures[0])[0].evidence[0].similarity < 1.001


def test_simpleshot_keeps_its_base_mean(glyphs, hundred):
    method = f"simpleshot:base={hundred / 'query'}"
    model = manyway.Classifier(method, learners=VIT, engine="torch").fit(
        glyphs / "support"
    )
    embedder = manyway.Embedder(VIT, engine="torch").fit()
    ((start, stop),) = embedder.views_[f"{VIT}/final"]
    expected = embedder.transform(hundred / "query")[:, start:stop].mean(axis=0)
    for each in (model, model.refit(), model.refit(glyphs / "support")):
        centre = each.model_.contents.state.terms[0].projection.centre
        assert centre == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("sha", "must be one of"),
        ("pmf:lr=1", "no option 'lr'. It has zscore"),
        ("pmf:rate=fast", "rate must be a number"),
        ("pmf:rate=nan", "rate must be a number"),
        ("pmf:steps=0", "steps must be at least 1"),
        ("pmf:zscore=2", "true or false"),
        ("as3:form=x", "default or paper"),
        ("urt", "manyway train urt"),
        ("urt:weights={weights}", "other learners"),
        ("urt:weights={picture}", "not URT's weights"),
    ],
)
def test_bad_methods_are_refused(method, message, glyphs, urt_weights):
    picture = next(glyphs.rglob("*.png"))
    method = method.format(weights=urt_weights, picture=picture)
    with pytest.raises(manyway.ManywayError, match=message):
        manyway.Classifier(method, learners=VIT).fit(glyphs / "support")
