import copy
import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import timm
import torch
from onnxscript import ir
from PIL import ExifTags, Image, ImageCms
from support import SHALLOW, SMALL, VIT, pictures_and_labels, smooth_picture
from timm.models._hub import save_for_hf

import manyway
from manyway.cli.export import export
from manyway.export import scoring
from manyway.export.checking import run
from manyway.export.graph import IR_VERSION, empty_graph
from manyway.export.writing import export_onnx
from manyway.heads.confidence import Confidence, Shortcut
from manyway.heads.source import View
from manyway.heads.state import Branch, Projection, ScoringState, Term, as_stored
from manyway.images.decode import square_pixels

PAGE = Path(__file__).parents[1] / "docs" / "export.md"
WIDTHS = {"a": 23, "b": 17}
EARLIER = onnx.parser.parse_model(
    '<ir_version: 8, opset_import: ["": 18]> g (float x) => (float y) {y = Neg(x)}'
)


def random_term(random, classes, weight, rank=3, normalises=True, balanced=True):
    view = View(learner=random.choice(list(WIDTHS)), name="", parts=((9, 16), (1, 5)))
    projection = Projection(
        centre=random.normal(0, 0.1, view.width).astype("f"),
        basis=np.linalg.qr(random.normal(size=(view.width,) * 2))[0][:, :rank],
        stretch=random.uniform(-0.9, 3, rank),
        normalises=normalises,
    )
    means = as_stored(random.normal(0, 0.4, (classes, view.width)))
    return Term(
        view=view, projection=projection, means=means, weight=weight, balanced=balanced
    )


def random_state(random, classes, branch_sizes=(), cue_weights=()):
    members = np.split(random.permutation(classes), np.cumsum(branch_sizes, dtype=int))
    return ScoringState(
        terms=(
            random_term(random, classes, 14),
            random_term(random, classes, 0),
            random_term(random, classes, 3, rank=0),
            random_term(random, classes, 0.4, normalises=False, balanced=False),
        ),
        gain=random.uniform(0.8, 1.3, classes).astype("f"),
        bias=random.normal(size=classes).astype("f"),
        branches=tuple(
            Branch(
                classes=each,
                terms=tuple(random_term(random, len(each), w) for w in (5, 2)),
                root_weight=random.uniform(),
            )
            for each in members[:-1]
        ),
        confidence=Confidence(temperature=1.7, cue_weights=cue_weights),
    )


@pytest.mark.parametrize(
    ("classes", "branch_sizes"),
    [(2, ()), (3, (2,)), (6, (3, 3)), (7, (1, 4)), (101, (40, 7, 31))],
)
def test_two_states_in_one_graph_score_as_numpy_does(classes, branch_sizes, tmp_path):
    random = np.random.default_rng(classes)
    states = [
        random_state(random, classes),
        random_state(random, classes, branch_sizes, cue_weights=(1, 2, 0, 0.5)),
    ]
    shortcut = Shortcut(
        learner=states[0].terms[0].view.learner,
        temperature=2,
        cue_weights=(),
        least_chance=0.6,
        least_familiarity=0.3,
        slope=0.7,
        offset=0.1,
        share=0.5,
    )
    states[0] = replace(states[0], shortcut=shortcut)
    op = empty_graph()
    inputs = {
        name: op.builder.input(name, ir.DataType.FLOAT, ir.Shape(["batch", width]))
        for name, width in WIDTHS.items()
    }
    for state in states:
        for output in scoring.score(op, state, inputs):
            op.builder.add_output(output, None)
    ir.save(ir.Model(op.builder.graph, ir_version=IR_VERSION), tmp_path / "g.onnx")
    features = {k: random.normal(size=(53, w)).astype("f") for k, w in WIDTHS.items()}
    features["a"][0] = features["b"][0] = 0

    assert (
        0
        < shortcut.is_sure(*states[0].first_stage(shortcut).score(features)).mean()
        < 1
    )

    found = run(tmp_path / "g.onnx", features)
    wanted = [each for state in states for each in state.score(features)]
    # Relative, because the routing floor shows only in very small probabilities.
    for at, floor in enumerate([1e-30, 1e-5] * 2):
        np.testing.assert_allclose(found[at], wanted[at], rtol=1e-3, atol=floor)


def changed(model, **fields):
    """A copy of a fitted classifier, with these fields of its contents replaced."""
    model = copy.deepcopy(model)
    model.model_.contents = replace(model.model_.contents, **fields)
    return model


@pytest.fixture(scope="module")
def exported(glyphs, cli, tmp_path_factory):
    """A hub CNN and a folder's transformer, at two sizes, exported by the command."""
    folder = tmp_path_factory.mktemp("export")
    torch.manual_seed(0)
    shape = {"depth": 1, "embed_dim": 24}
    network = timm.create_model("vit_tiny_patch16_224", **shape)
    save_for_hf(network, folder / "private-name", model_args=shape)
    first, second = (
        manyway.Classifier(learners=learner, engine="torch").fit(glyphs / "support")
        for learner in (SMALL, f"{folder}/private-name@48")
    )
    # Joined by hand: selection would silence the untrained one.
    ours, other = first.model_.contents, second.model_.contents
    branch = Branch(classes=np.arange(12), terms=other.state.terms, root_weight=0.9)
    model = changed(
        first,
        learners=[*ours.learners, *other.learners],
        state=replace(ours.state, branches=(branch,)),
        shelf=type(ours.shelf)(dict([*ours.shelved(), *other.shelved()])),
    )
    model.save(folder / "m.mw")
    onnx.save(EARLIER, folder / "m.onnx")
    options = ["--force", "--false-reject=0.3"]
    done = cli("export", "m.mw", "-o", "m.onnx", *options, cwd=folder)
    assert re.fullmatch(r"Saved m.onnx: 12 classes, [\d.]+ MB\n", done.stdout)
    assert done.stderr == ""
    return model, folder / "m.onnx"


def awkward_pictures(folder):
    large, exif = smooth_picture(size=(2900, 1500)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    large.save(folder / "turned.jpg", exif=exif)
    large.resize((1100, 700)).quantize().save(folder / "palette.png")
    clear = smooth_picture(1)
    clear.putalpha(smooth_picture(2).convert("L"))
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    primaries = {b"rXYZ": b"bXYZ", b"bXYZ": b"rXYZ"}
    swapped = re.sub(rb"[rb]XYZ", lambda tag: primaries[tag[0]], srgb)
    clear.save(folder / "clear.png", icc_profile=swapped)
    return sorted(folder.iterdir())


def test_the_manuals_example_answers_as_the_model_does(exported, glyphs, tmp_path):
    model, graph = exported
    paths = pictures_and_labels(glyphs / "query")[0] + awkward_pictures(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)
    barred = ["manyway", "torch", "timm", "onnx", "scipy", "pillow_heif"]
    bar = f"import sys; sys.modules.update(dict.fromkeys({barred}))\n"
    lines = subprocess.check_output(
        [sys.executable, "-c", bar + example, graph, *paths]
    )
    labels, chances, known = zip(*map(json.loads, lines.splitlines()), strict=True)

    wanted = model.identify(paths, false_reject=0.3, evidence=0)
    assert list(labels) == [each.label for each in wanted]
    assert list(known) == [each.known for each in wanted]
    assert set(known) == {True, False}
    np.testing.assert_allclose(chances, [e.probability for e in wanted], atol=2e-3)


def test_the_file_is_standard_and_tells_nothing_of_its_maker(exported, glyphs):
    _, graph = exported
    onnx.checker.check_model(graph, full_check=True)
    content = graph.read_bytes()
    for private in (glyphs.parent, sys.prefix, "private-name", 'File "', "JFIF\0"):
        assert str(private).encode() not in content


class Patches(torch.nn.Module):
    def forward(self, pictures):
        return pictures[:, :, ::5, ::5].flatten(1)


class TwoFaced(Patches):
    def forward(self, pictures):
        features = super().forward(pictures)
        return features.flip(1) if torch.compiler.is_exporting() else features


class ThroughNumPy(Patches):
    def forward(self, pictures):
        return torch.tensor(super().forward(pictures).numpy().tolist())


def fitted(module, glyphs, method="adaptive", engine="torch"):
    paths, labels = pictures_and_labels(glyphs / "support")
    backbone = manyway.Backbone(module, size=32)
    numbers = np.unique(labels, return_inverse=True)[1]
    return manyway.Classifier(method, learners=backbone, engine=engine).fit(
        paths, numbers
    )


@pytest.mark.parametrize("method", ["prototypes", "simpleshot"])
def test_a_saved_module_exports_once_it_is_given_back(method, glyphs, tmp_path):
    fitted(Patches(), glyphs, method).save(tmp_path / "m.mw")
    with pytest.raises(manyway.ManywayError, match=r"modules=\[module\]"):
        export_onnx(manyway.load(tmp_path / "m.mw"), tmp_path / "m.onnx")

    model = manyway.load(tmp_path / "m.mw", modules=[Patches()]).remove(3)
    export_onnx(model, tmp_path / "m.onnx", false_reject=0)
    pictures = [square_pixels(smooth_picture(seed), 32) for seed in range(7)]
    chances, known, _ = run(tmp_path / "m.onnx", {"pixels_32": np.stack(pictures)})
    np.testing.assert_allclose(chances, model.predict_proba(pictures), atol=2e-3)
    assert known.all()
    metadata = {e.key: e.value for e in onnx.load(tmp_path / "m.onnx").metadata_props}
    assert json.loads(metadata["labels"]) == [0, 1, 2, *range(4, 12)]


@pytest.mark.parametrize(
    ("module", "cause"), [(TwoFaced, "other answers"), (ThroughNumPy, "cannot convert")]
)
def test_a_failed_export_leaves_the_old_file(module, cause, glyphs, tmp_path, capfd):
    onnx.save(EARLIER, path := tmp_path / "m.onnx")
    with pytest.raises(manyway.ManywayError, match=cause):
        export_onnx(fitted(module(), glyphs), path)
    assert [onnx.load(each) for each in tmp_path.iterdir()] == [EARLIER]
    assert capfd.readouterr() == ("", "")


def test_int8_is_refused(model, tmp_path):
    model = copy.deepcopy(model)
    object.__setattr__(model.model_.contents.kept[0].spec, "quantisation", "int8")
    with pytest.raises(manyway.ManywayError, match=r"int8.*--preset default"):
        export_onnx(model, tmp_path / "m.onnx")


def test_a_graph_past_two_gigabytes_is_refused(model, tmp_path):
    state = model.model_.contents.state
    vast = replace(state.terms[0], means=np.broadcast_to(np.float32(0), (10**6, 1100)))
    with pytest.raises(manyway.ManywayError, match=r"at least 2\.2 GB"):
        export_onnx(changed(model, state=replace(state, terms=(vast,))), tmp_path / "m")


def test_the_command_replaces_only_onnx_and_only_if_forced(shop, tmp_path):
    onnx.save(EARLIER, earlier := tmp_path / "m.onnx")
    before = shop.read_bytes(), earlier.read_bytes()
    with pytest.raises(manyway.ManywayError, match="--force"):
        export(shop, earlier)
    with pytest.raises(manyway.ManywayError, match="not an ONNX file"):
        export(shop, shop, force=True)
    assert (shop.read_bytes(), earlier.read_bytes()) == before


def test_a_missing_extra_is_named(model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxscript", None)
    with pytest.raises(manyway.ManywayError, match=r'pip install "\.\[export\]"'):
        export_onnx(model, tmp_path / "m.onnx")


# Stops at the import, so that nothing is sent even where the switch is missing.
WATCHER = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        print(os.environ["ORT_DISABLE_TELEMETRY"], flush=True)
        os._exit(0)

os.environ["ORT_DISABLE_TELEMETRY"] = "0"
sys.addaudithook(watch)
import manyway.export.checking
"""


def test_usage_data_is_switched_off_before_onnx_runtime_loads():
    assert subprocess.check_output([sys.executable, "-c", WATCHER]).strip() == b"1"


@pytest.mark.parametrize(
    ("method", "learners"),
    [("sha-cpcc:epochs=1", SHALLOW), ("sur", [SHALLOW, f"{VIT}:1"])],
)
def test_tuned_and_blended_models_export(method, learners, glyphs, tmp_path):
    model = manyway.Classifier(method, learners=learners, engine="torch")
    manyway.export_onnx(model.fit(glyphs / "support"), tmp_path / "m.onnx")
    queries = pictures_and_labels(glyphs / "query")[0]
    pixels = [square_pixels(Image.open(path).convert("RGB"), 32) for path in queries]
    found = run(tmp_path / "m.onnx", {"pixels_32": np.stack(pixels)})[0]
    np.testing.assert_allclose(found, model.predict_proba(queries), atol=0.02)
