"""Real backbones through both engines."""

from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image
from scipy.special import softmax
from support import SMALL, cosines, encoded, pictures_and_labels, smooth_picture
from timm.models._hub import save_for_hf

import manyway
from manyway.errors import LearnerError, ManywayWarning
from manyway.learners.building import build_network
from manyway.learners.engines import on_openvino
from manyway.learners.network import probe_pixels
from manyway.learners.pool import (
    DEFAULT_BACKBONES,
    DINOV2,
    MOBILENET,
    as_backbones,
    resolve_all,
)
from manyway.learners.spec import Learner

PICTURES = [smooth_picture(seed) for seed in range(3)]


def views(learner, pictures, engine="auto"):
    embedder = manyway.Embedder(learner, engine=engine).fit()
    features = embedder.transform(pictures)
    return {
        name.rpartition("/")[2]: [features[:, start:stop] for start, stop in parts]
        for name, parts in embedder.views_.items()
    }


def test_the_attention_view_is_what_the_class_token_gathers():
    (learner,) = resolve_all(as_backbones(f"{DINOV2}@56"))
    network = build_network(learner)
    vit, pixels = network.backbone, probe_pixels(56)
    tokens = vit._pos_embed(vit.patch_embed(network.normalise(torch.tensor(pixels))))
    last = vit.blocks[-1]
    mixed = last.attn.qkv(last.norm1(vit.blocks[:-1](tokens)))[0].double().numpy()
    queries, keys, values = mixed.reshape(-1, 3, 6, 64).transpose(1, 2, 0, 3)
    shares = softmax(np.einsum("hd,htd->ht", queries[:, 0], keys) / 8, axis=1)
    expected = np.einsum("ht,htd->hd", shares, values).ravel()
    features = network.features(pixels)
    assert learner.spec.parts[-1] == ("attention.block12", 384)
    assert features[0, -384:] == pytest.approx(expected, abs=1e-3)

    spec = learner.spec
    without = Learner(replace(spec, parts=spec.parts[:-3], views=spec.views[:-1]))
    assert np.array_equal(build_network(without).features(pixels), features[:, :-1152])


@pytest.mark.parametrize("name", DEFAULT_BACKBONES)
def test_features_match_timm_in_f32(name, glyphs):
    pictures = [*PICTURES, Image.open(pictures_and_labels(glyphs / "query")[0][0])]
    size = {"img_size": 224} if name.startswith("vit") else {}
    reference = timm.create_model(name, pretrained=True, **size).eval()
    config = reference.pretrained_cfg
    squares = [
        each.convert("RGB").resize((224, 224), Image.BICUBIC) for each in pictures
    ]
    pixels = (np.stack(squares) / 255 - config["mean"]) / config["std"]
    with torch.no_grad():
        last = reference.forward_features(
            torch.tensor(pixels).permute(0, 3, 1, 2).float()
        )
    if size:
        final = last[:, 0]
        patches = last[:, reference.num_prefix_tokens :]
    else:
        final = last.mean(dim=(2, 3))
        patches = last.flatten(2).transpose(1, 2)
    side = round(patches.shape[1] ** 0.5)
    finer = patches.unflatten(1, (side, side)).numpy().repeat(4, 1).repeat(4, 2)
    centre = finer[:, side : 3 * side, side : 3 * side].mean(axis=(1, 2))

    fast, plain = views(name, pictures, "openvino"), views(name, pictures, "torch")
    assert len(fast) >= 4
    assert ("attention" in fast) == bool(size)
    assert cosines(fast["final"][0], final).min() >= 0.998
    assert cosines(fast["mean"][-1], patches.mean(dim=1)).min() >= 0.998
    assert cosines(fast["centre"][-1], centre).min() >= 0.998
    for view, parts in fast.items():
        for ours, theirs in zip(parts, plain[view], strict=True):
            assert cosines(ours, theirs).min() >= 0.998, view


def test_features_do_not_depend_on_the_batch(no_cache):
    embedder = manyway.Embedder(f"{DINOV2}@112").fit()
    crowd = [smooth_picture(seed) for seed in range(9)]
    together = embedder.transform(crowd)
    assert (embedder.transform(crowd[::-1])[::-1] == together).all()
    # Alone it has every core, and sums are taken in another order.
    assert cosines(embedder.transform([crowd[4]]), together[4]) > 1 - 1e-6


@pytest.mark.parametrize("shape", ["Landscape", "Portrait"])
def test_eight_orientations_give_one_answer(data, shape):
    support, labels = pictures_and_labels(data / "caltech" / "support")
    photos = data / "formats" / "exif-orientation-examples"
    upright = [photos / "Landscape_1.jpg", photos / "Portrait_1.jpg"]
    turned = [Image.open(path).rotate(180) for path in upright]
    model = manyway.Classifier("prototypes", learners=SMALL).fit(
        support[:25] + upright + turned,
        [*labels[:25], "Landscape", "Portrait", "x", "y"],
    )
    assert list(model.predict(sorted(photos.glob(f"{shape}_*")))) == [shape] * 8


def test_bf16_is_asked_for_where_processor_and_backbone_allow(monkeypatch):
    transformer, mobile = resolve_all(as_backbones([DINOV2, SMALL]))
    for capabilities, expected in [(["FP32"], "f32"), (["FP32", "BF16"], "bf16")]:
        core = type("Core", (), {"get_property": lambda *_, has=capabilities: has})
        monkeypatch.setattr(on_openvino, "core", core)
        assert on_openvino.precision_for(transformer) == expected
        assert on_openvino.precision_for(mobile) == "f32"


def test_a_folder_is_a_learner_and_travels_in_the_model(glyphs, tmp_path, monkeypatch):
    folder = tmp_path / "weights"
    save_for_hf(timm.create_model(MOBILENET, pretrained=True), folder)
    local = f"{folder}@112"
    assert (
        cosines(*(views(x, PICTURES)["final"][0] for x in (local, SMALL))).min() > 0.999
    )
    model = manyway.Classifier(learners=local).fit(glyphs / "support")
    model.save(tmp_path / "m.mw")
    expected = model.predict_proba(glyphs / "query")
    folder.rename(tmp_path / "gone")
    monkeypatch.setenv("MANYWAY_CACHE", str(tmp_path / "cache"))
    answers = manyway.load(tmp_path / "m.mw").predict_proba(glyphs / "query")
    np.testing.assert_allclose(answers, expected, atol=1e-5)


def small_cnn():
    torch.manual_seed(0)
    layers = [
        torch.nn.Conv2d(a, b, 3, stride=2) for a, b in [(3, 8), (8, 16), (16, 32)]
    ]
    return torch.nn.Sequential(*(x for conv in layers for x in (conv, torch.nn.ReLU())))


def small_vit():
    return torchvision.models.VisionTransformer(64, 16, 3, 2, 32, 64, num_classes=8)


@pytest.mark.parametrize("build", [small_cnn, small_vit])
def test_a_module_gives_several_views_and_travels(build, glyphs, tmp_path, monkeypatch):
    module = build()
    backbone = manyway.Backbone(module, size=64)
    assert {"final", "mean", "centre", "layout"} <= set(views(backbone, PICTURES))
    model = manyway.Classifier(learners=backbone).fit(glyphs / "support")
    assert module.training and all(p.requires_grad for p in module.parameters())
    expected = model.predict_proba(glyphs / "query")
    model.save(tmp_path / "m.mw")
    monkeypatch.setenv("MANYWAY_CACHE", str(tmp_path / "cache"))
    answers = manyway.load(tmp_path / "m.mw").predict_proba(glyphs / "query")
    np.testing.assert_allclose(answers, expected, atol=1e-5)


class Corner(torch.nn.Module):
    def __init__(self, start):
        super().__init__()
        self.start = start

    def forward(self, pictures):
        return pictures[:, :, self.start, :8].flatten(1)


def test_modules_with_equal_weights_do_not_share_features():
    top, bottom = (views(Corner(start), PICTURES)["final"][0] for start in (0, -1))
    assert cosines(top, bottom).min() < 0.9


class ThroughNumPy(torch.nn.Module):
    """torch cannot export this module."""

    def forward(self, pictures):
        return torch.from_numpy(np.sort(pictures.numpy()[:, :, ::8, ::8]) + 1).flatten(
            1
        )


class UnknownOperation(torch.nn.Module):
    def forward(self, pictures):
        return torch.kron(pictures[:, 0, ::8, ::8].flatten(1), torch.ones(1, 2))


@pytest.mark.parametrize("build", [ThroughNumPy, UnknownOperation])
def test_what_will_not_convert_runs_on_torch_and_says_so(build, glyphs, tmp_path):
    backbone, queries = manyway.Backbone(build(), size=64), glyphs / "query"
    on_torch = manyway.Classifier(learners=backbone, engine="torch")
    expected = on_torch.fit(glyphs / "support").predict(queries)
    with pytest.warns(ManywayWarning, match="runs on torch"):
        model = manyway.Classifier(learners=backbone, engine="openvino")
        assert (model.fit(glyphs / "support").predict(queries) == expected).all()
    with pytest.warns(ManywayWarning, match="keep the module"):
        model.save(tmp_path / "m.mw")
    with pytest.raises(LearnerError, match="modules="):
        manyway.load(tmp_path / "m.mw").predict([encoded(PICTURES[0], "PNG")])
    restored = manyway.load(tmp_path / "m.mw", engine="torch", modules=[build()])
    assert (restored.predict(queries) == expected).all()


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ("resnet18.a1_in1", "Did you mean resnet18.a1_in1k"),
        ("no/such/folder", "not a folder with a timm config"),
        (f"{MOBILENET}@9", "input size"),
        (42, "got int"),
        (torch.nn.Linear(5, 5), "does not run at 224"),
        ([], "no learners"),
    ],
)
def test_bad_learners_are_named(learner, message):
    with pytest.raises(LearnerError, match=message):
        manyway.Embedder(learner).fit()
