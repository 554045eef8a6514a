"""The cascade, int8 and shallow learners, and keeping to a number of cores."""

import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace

import numpy as np
import openvino
import pytest
from openvino import opset13 as ops
from scipy.special import ndtr
from support import (
    SMALL,
    VIT,
    World,
    cosines,
    pictures_and_labels,
    smooth_picture,
    task_of,
)

import manyway
from manyway.fitting import presets, race
from manyway.fitting.methods import method_named
from manyway.fitting.settling import settle
from manyway.heads.confidence import Shortcut
from manyway.learners.engines import compiling
from manyway.learners.engines.graphs import core, read_graph
from manyway.learners.engines.on_openvino import OpenVinoEngine
from manyway.learners.engines.on_torch import TorchEngine
from manyway.learners.engines.rewriting import (
    as_convolution,
    linear_layers,
    scale_each_token,
    suit_avx2,
)
from manyway.learners.network import probe_pixels
from manyway.learners.pool import DINOV2, Backbone, as_backbones, resolve_all
from manyway.learners.spec import GRAPH_ASSET


def test_the_cheap_learner_answers_what_it_is_sure_of():
    cheap, dear = World(160, noise=0.5), World(160, noise=1.0, seed=1)
    # The cheap learner can hardly tell half of the classes apart.
    cheap.centres[:60] *= 0.3
    (a, labels), (b, _) = cheap.draw(5), dear.draw(5)
    known = labels < 120
    task = task_of(labels[known], costs={"a": 0.5, "b": 10}, b=b[known], a=a[known])
    state, _ = settle(method_named("adaptive"), task, 0)
    queries = {"a": cheap.draw(5)[0], "b": dear.draw(5)[0]}
    sure = state.shortcut.is_sure(*state.first_stage(state.shortcut).score(queries))
    assert 0.25 < sure[known].mean() < 0.6
    assert sure[known].mean() == pytest.approx(state.shortcut.share, abs=0.12)
    assert sure[~known].mean() < 0.05

    chances, familiarity = state.score(queries)
    whole = replace(state, shortcut=None).score(queries)
    assert np.mean((chances.argmax(1) != whole[0].argmax(1))[known]) < 0.01
    assert familiarity[sure].mean() == pytest.approx(whole[1][sure].mean(), abs=0.05)
    unseen = state.score(queries | {"b": queries["b"] * ~sure[:, None]})
    assert np.array_equal(unseen[0], chances)

    alike = task_of(labels[known], costs={"a": 6, "b": 10}, b=b[known], a=a[known])
    assert settle(method_named("adaptive"), alike, 0)[0].shortcut is None


def test_sure_pictures_skip_the_dear_learner(
    glyphs, hundred, tmp_path, no_cache, monkeypatch
):
    model = manyway.Classifier("all-learners", learners=[VIT, SMALL], engine="torch")
    contents = model.fit(glyphs / "support").model_.contents
    shortcut = Shortcut(
        learner=SMALL,
        temperature=0.05,
        cue_weights=(1,),
        least_chance=0.95,
        least_familiarity=0,
        slope=2,
        offset=3,
        share=0.5,
    )
    model.model_.contents = replace(
        contents, state=replace(contents.state, shortcut=shortcut)
    )
    model.save(tmp_path / "m.mw")
    model = manyway.load(tmp_path / "m.mw", engine="torch")
    sizes, run = [], TorchEngine.run
    monkeypatch.setattr(
        TorchEngine,
        "run",
        lambda s, x, _: sizes.extend([x.shape[1]] * len(x)) or run(s, x),
    )
    quick = model.identify(hundred / "query", evidence=0)
    early = sum(answer.familiarity > 3 for answer in quick)
    assert 5 < early < 95
    assert (sizes.count(112), sizes.count(32)) == (100, 100 - early)
    full = model.identify(hundred / "query", evidence=1)
    assert [each.label for each in full] == [each.label for each in quick]
    assert [e.probability for e in full] == pytest.approx(
        [e.probability for e in quick], abs=1e-3
    )


def test_a_shallow_learner_gives_the_same_early_blocks(glyphs):
    whole, shallow = (
        manyway.Embedder(name, engine="torch").fit() for name in (VIT, f"{VIT}:8")
    )
    (first, *_), (last,) = (
        whole.views_[f"{VIT}/class"],
        shallow.views_[f"{VIT}:8/final"],
    )
    expected = whole.transform(glyphs / "query")[:, slice(*first)]
    assert (
        cosines(shallow.transform(glyphs / "query")[:, slice(*last)], expected).min()
        > 0.9999
    )
    assert shallow.learners_[0].spec.gflops < 0.75 * whole.learners_[0].spec.gflops
    for name in (f"{VIT}:13", f"{SMALL}:2"):
        with pytest.raises(manyway.ManywayError, match="not a transformer of"):
            manyway.Embedder(name).fit()


def test_the_race_tries_smaller_and_shallower_forms():
    name = VIT.partition("@")[0]
    forms = [each.learner.spec.name for each in race._variants(Backbone(name))]
    assert forms == [f"{name}@224", f"{name}@112", f"{name}@112:8"]
    for size, sizes in (("64", [64]), ("~64", [64, 32, 32])):
        forms = race._variants(*as_backbones(f"{name}@{size}"))
        assert [each.size or each.learner.spec.size for each in forms] == sizes


def test_int8_is_saved_whole_and_refused_where_it_cannot_go(
    glyphs, tmp_path, monkeypatch
):
    name = f"{DINOV2}@56:3"
    plain, coarse = (
        manyway.Embedder(each).fit_transform(glyphs / "query")
        for each in (name, f"{name}:int8")
    )
    assert 0.97 < cosines(plain, coarse).min() < 0.999999
    assert [each.int8 for each in race._variants(*as_backbones(f"{name}:int8"))] == [
        True,
        False,
    ]

    monkeypatch.setattr(presets, "int8_is_faster", lambda _: True)
    monkeypatch.setitem(
        presets.PRESETS, "fast", replace(presets.PRESETS["fast"], pool=(name,))
    )
    model = manyway.Classifier(preset="fast").fit(glyphs / "support")
    assert model.info()["learners"][0]["name"] == f"{name}:int8"
    model.save(tmp_path / "m.mw")
    with pytest.raises(manyway.ManywayError, match="--preset default"):
        manyway.export_onnx(model, tmp_path / "m.onnx")
    with pytest.raises(manyway.ManywayError, match="cannot be trained"):
        manyway.Classifier("pmf", learners=f"{name}:int8").fit(glyphs / "support")
    expected = model.predict_proba(glyphs / "query")
    monkeypatch.setenv("MANYWAY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("manyway.learners.building.fetch_weights", None)
    loaded = manyway.load(tmp_path / "m.mw", engine="torch")
    assert loaded.predict_proba(glyphs / "query") == pytest.approx(expected, abs=1e-5)


def test_every_linear_layer_is_int8_and_the_features_hold(data):
    name = f"{DINOV2}@56"
    (backbone,) = as_backbones(f"{name}:int8")
    shapes = Counter(
        tuple(op.output(0).shape)
        for op in read_graph(backbone.learner.assets[GRAPH_ASSET]).get_ops()
        if op.get_type_name() == "Constant" and op.data.dtype == np.int8
    )
    assert shapes == dict.fromkeys(
        [(1152, 384), (384, 384), (1536, 384), (384, 1536)], 12
    )
    photos = pictures_and_labels(data / "caltech" / "query")[0][::25]
    embedders = [manyway.Embedder(each).fit() for each in (name, f"{name}:int8")]
    (final,) = embedders[0].views_[f"{name}/final"]
    plain, coarse = (each.transform(photos)[:, slice(*final)] for each in embedders)
    assert cosines(plain, coarse).mean() > 0.975


@pytest.mark.parametrize(
    ("rewrite", "left"), [(as_convolution, 0), (scale_each_token, 1)]
)
def test_a_rewritten_layer_gives_the_same_product(rewrite, left):
    random = np.random.default_rng(0)
    tokens, weights = (random.normal(size=s).astype("f") for s in ((1, 5, 7), (3, 7)))
    tokens[0, 1], tokens[0, 2] = 0, -1e3 * abs(tokens[0, 2])
    given = ops.parameter(tokens.shape, np.float32)
    model = openvino.Model([ops.matmul(given, weights, False, True)], [given])
    rewrite(*linear_layers(model))
    assert len(linear_layers(model)) == left
    run = core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    assert run(tokens)[0] == pytest.approx(tokens @ weights.T, rel=1e-4, abs=1e-5)


def test_the_polynomial_follows_gelu():
    values = np.r_[-8:8:0.001, -300, 300].astype("f")
    given = ops.parameter(values.shape, np.float32)
    model = openvino.Model([ops.gelu(given, "erf")], [given])
    suit_avx2(model)
    assert "Gelu" not in {each.get_type_name() for each in model.get_ops()}
    run = core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    assert run(values)[0] == pytest.approx(values * ndtr(values), abs=5e-5)


def test_a_graph_is_compiled_again_only_if_damaged(empty_cache, monkeypatch):
    (learner,) = resolve_all(as_backbones(f"{DINOV2}@56:2"))
    pixels, reads = probe_pixels(56), []
    monkeypatch.setattr(
        compiling, "read_graph", lambda graph: reads.append(1) or read_graph(graph)
    )
    first, second = (OpenVinoEngine(learner).run(pixels) for _ in range(2))
    assert np.array_equal(first, second)
    assert len(reads) == 1

    (kept,) = empty_cache.glob("learners/*.compiled")
    kept.write_bytes(kept.read_bytes()[:-100])
    assert np.array_equal(OpenVinoEngine(learner).run(pixels), first)
    assert len(reads) == 2


def test_two_threads_can_be_the_first_to_run_a_cached_graph():
    program = f"""
import sys, threading, numpy
from manyway.learners.engines.on_openvino import OpenVinoEngine
from manyway.learners.pool import as_backbones
engine = OpenVinoEngine(as_backbones({SMALL!r})[0].learner)
pixels, start = numpy.zeros((1, 112, 112, 3), "uint8"), threading.Barrier(2)
sys.setswitchinterval(1e-6)
for _ in range(2):
    threading.Thread(target=lambda: (start.wait(), engine.run(pixels))).start()
"""
    # Unguarded, about one process in five deadlocks.
    for _ in range(12):
        command = [sys.executable, "-c", program]
        assert not subprocess.run(command, capture_output=True, timeout=90).stderr


def test_the_fast_preset_fits_and_refits(glyphs):
    model = manyway.Classifier(preset="fast", engine="torch").fit(glyphs / "support")
    assert model.score(*pictures_and_labels(glyphs / "query")) > 0.7
    assert model.refit(glyphs / "support").info()["preset"] == "fast"
    with pytest.raises(manyway.ManywayError, match="fast, default, best"):
        manyway.Classifier(preset="quick").fit(glyphs / "support")


def test_one_thread_runs_everything_on_the_callers(
    cli, model_file, glyphs, monkeypatch
):
    monkeypatch.setenv("MANYWAY_THREADS", "1")
    seen, run = set(), OpenVinoEngine.run

    def spy(self, *arguments):
        request = self._requests(False).get()
        self._requests(False).put(request)
        cores = request.get_compiled_model().get_property("INFERENCE_NUM_THREADS")
        seen.add((threading.get_ident(), cores))
        return run(self, *arguments)

    monkeypatch.setattr(OpenVinoEngine, "run", spy)
    manyway.load(model_file, engine="openvino").predict(
        [smooth_picture(n) for n in (901, 902)]
    )
    assert seen == {(threading.get_ident(), 1)}
    assert "threads must be" in cli("info", model_file, "--threads=0", ok=False).stderr


def test_set_threads_reaches_libraries_that_are_already_loaded():
    program = (
        "import manyway, scipy.linalg, threadpoolctl, torch; manyway.set_threads(1);"
        "pools = [each['num_threads'] for each in threadpoolctl.threadpool_info()];"
        "print({*pools, torch.get_num_threads()})"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True) == "{1}\n"
    )
