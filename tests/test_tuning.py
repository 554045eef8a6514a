"""Fine-tuning real backbones."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from support import (
    RESNET,
    SHALLOW,
    SMALL,
    VIT,
    by_class,
    cosines,
    pictures_and_labels,
    smooth_picture,
)

import manyway
from manyway.arrays import sure_gain
from manyway.fitting import presets, settling, tuning
from manyway.learners.building import build_network, untrained
from manyway.learners.pool import DINOV2, as_backbones, resolve_all
from manyway.training import quick
from manyway.training.bank import Bank
from manyway.training.hardware import Hardware
from manyway.training.loop import train
from manyway.training.objective import Objective
from manyway.training.pixels import Pixels
from manyway.training.settings import Tuning
from manyway.training.trainee import Trainee
from manyway.training.tuning import fine_tune, literal_course


def learner(name):
    return as_backbones(name)[0].learner


@pytest.fixture(scope="module")
def few(glyphs):
    """Six classes of two pictures."""
    classes = list(by_class(glyphs / "support").values())[:6]
    return [path for each in classes for path in each[:2]], np.arange(12) // 2


@pytest.fixture(scope="module")
def fifty(hundred):
    """Enough classes for a tenth of their pictures to be held out."""
    paths, labels = pictures_and_labels(hundred / "support")
    return paths[:250], labels[:250]


def classifier(method, name=SHALLOW, **options):
    return manyway.Classifier(method, learners=name, engine="torch", **options)


@pytest.mark.parametrize("name", [VIT, RESNET, SMALL])
@pytest.mark.parametrize("last_blocks", [None, 1, 3])
def test_training_sees_the_view_that_heads_use(name, last_blocks, few):
    embedder = manyway.Embedder(name, engine="torch").fit()
    ((start, stop),) = embedder.views_[f"{name}/final"]
    trainee = Trainee(learner(name), Hardware(), last_blocks)
    pixels = Pixels(few[0], trainee.network.size, Hardware())[np.arange(3)]
    expected = embedder.transform(few[0][:3])[:, start:stop]
    assert cosines(trainee.embed(pixels).detach(), expected).min() > 0.9999


@pytest.mark.parametrize(("name", "loss"), [(SHALLOW, "triplet"), (RESNET, "cpcc")])
def test_chunked_gradients_equal_the_full_batchs(name, loss, few):
    def gradient(chunk):
        trainee = Trainee(learner(name), Hardware(), chunk=chunk)
        trainee.network.double()
        pixels = Pixels(few[0], trainee.network.size, Hardware())
        objective = Objective(Tuning(loss=loss, zscore=True))
        course = literal_course(trainee, pixels, few[1], objective, 0)
        course.loss(0, np.random.default_rng(1)).backward()
        grads = [p.grad for p in trainee.trained.parameters() if p.grad is not None]
        return torch.cat([each.flatten() for each in grads])

    whole = gradient(100)
    assert whole.abs().max() > 1e-3
    assert (gradient(7) - whole).abs().max() < 1e-10


def test_mixed_precision_follows_the_f32_gradient(few):
    def gradient(precision):
        hardware = Hardware.choose("openvino", precision)
        trainee = Trainee(learner(SHALLOW), hardware)
        pixels = Pixels(few[0], trainee.network.size, hardware)
        objective = Objective(Tuning(loss="prototypes"))
        course = literal_course(trainee, pixels, few[1], objective, 0)
        course.loss(0, np.random.default_rng(1)).backward()
        return trainee.trained.blocks[0].mlp.fc1.weight.grad.reshape(1, -1)

    assert 0.95 < cosines(gradient("bf16"), gradient("f32"))[0] < 0.999999


@pytest.mark.parametrize(
    ("processor", "expected"),
    [
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": True}, True),
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": False}, False),
        ({"cpu_name": "AMD EPYC", "avx512_bf16": True, "amx_bf16": False}, True),
        ({"cpu_name": "Apple M2"}, False),
    ],
)
def test_training_takes_bf16_only_where_it_is_faster(processor, expected, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: processor)
    assert Hardware.choose("openvino").bf16 == expected


@pytest.mark.parametrize("style", ["literal,steps=1", "quick,epochs=1"])
@pytest.mark.parametrize("method", ["few-shot-baseline", "pmf"])
def test_at_rate_zero_the_baselines_are_protonet(method, style, fifty, hundred):
    support = fifty if "quick" in style else [each[:30] for each in fifty]
    queries = pictures_and_labels(hundred / "query")[0][:30]
    plain = classifier("protonet", VIT).fit(*support)
    tuned = classifier(f"{method}:rate=0,precision=f32,tuning={style}", VIT).fit(
        *support
    )
    first, second = (each.model_.contents.state for each in (plain, tuned))
    assert second.terms[0].means == pytest.approx(first.terms[0].means, abs=1e-3)
    assert not second.bias.any()
    assert (tuned.predict(queries) == plain.predict(queries)).all()


def test_held_out_pictures_give_no_gradient(few, spare):
    held = np.arange(12) % 4 == 0
    settings = Tuning(loss="triplet", epochs=2, classes=3)

    def weights(paths):
        """After the first epoch, before validation can choose between weights."""
        seen = []

        def spy(model, optimiser, course):
            train(model, optimiser, replace(course, validate=None))
            seen.extend(each.detach().clone() for each in model.parameters())

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("manyway.training.tuning.train", spy)
            fine_tune(learner(SHALLOW), paths, few[1], held, settings, "openvino")
        return torch.cat([each.flatten() for each in seen])

    def swapped(row):
        return [*few[0][:row], next(iter(spare.values()))[0], *few[0][row + 1 :]]

    original = weights(few[0])
    assert weights(swapped(4)).equal(original)
    assert not weights(swapped(5)).equal(original)


def test_a_bank_gives_the_same_copies_whether_or_not_it_keeps_them(few):
    held, rows, copies = np.arange(12) % 4 == 0, np.r_[5, 0, 5, 11], np.r_[2, 0, 0, 3]

    def features(last_blocks):
        trainee = Trainee(learner(SHALLOW), Hardware(), last_blocks, chunk=7)
        pixels = Pixels(few[0], trainee.network.size, Hardware())
        bank = Bank(trainee, pixels, held, 3, np.random.default_rng(0))
        return bank.features(rows, copies).detach(), trainee.embed(
            pixels[rows]
        ).detach()

    (kept, clean), (made, _) = features(1), features(3)
    assert cosines(kept, made).min() > 0.99999
    assert (cosines(kept, clean) > 0.99999).tolist() == (copies == 0).tolist()


def test_a_gain_within_its_error_does_not_count():
    before = np.full(4, 2.0)
    assert sure_gain(before, before) == 0
    assert sure_gain(before, before - 0.1) == pytest.approx(0.1)
    lucky = before - np.array([1.1, -0.9, 1.1, -0.9])
    assert sure_gain(before, lucky) == pytest.approx(0.1 - 0.5)
    assert sure_gain(before, lucky, 2) == pytest.approx(0.1 - 1)


def test_quick_tuning_moves_only_the_last_blocks(few):
    held = np.zeros(12, bool)
    tuned = fine_tune(learner(VIT), *few, held, Tuning(loss="cpcc", epochs=2, blocks=2))
    before = build_network(learner(VIT)).state_dict()
    after = build_network(tuned.trainee.as_learner()).state_dict()
    moved = {name for name in before if not before[name].equal(after[name])}
    blocks = {name.split(".")[2] for name in moved if ".blocks." in name}
    assert blocks == {"10", "11"}
    assert not any("embed" in name for name in moved)
    matrices = {name.split(".", 3)[3] for name in moved if before[name].ndim == 2}
    assert matrices == {"attn.qkv.weight", "attn.proj.weight"}


@pytest.mark.parametrize(("classes", "shots"), [(3, 1), (11, 2), (30, 5), (4, 20)])
def test_an_epoch_embeds_as_many_pictures_as_are_taught(classes, shots, monkeypatch):
    sizes, labels = [], np.arange(classes * shots) // shots
    monkeypatch.setattr(
        Objective,
        "forward",
        lambda _, features, *__: sizes.append(len(features)) or features.sum(),
    )
    pictures = [smooth_picture(seed) for seed in range(len(labels))]
    settings = Tuning(loss="prototypes", epochs=4, rate=0)
    fine_tune(learner(f"{VIT}:1"), pictures, labels, labels < 0, settings, "openvino")
    assert sum(sizes) == pytest.approx(4 * len(labels), abs=max(sizes) - 1)
    assert 4 <= min(sizes) <= max(sizes) <= 40


@pytest.mark.parametrize(("gains", "step"), [((1, -1.2), 1), ((-1, -1.2), 0)])
def test_only_a_clear_loss_undoes_tuning(gains, step, few, monkeypatch):
    losses = iter([torch.zeros(2), -torch.tensor(gains)])
    monkeypatch.setattr(quick, "_SHARPNESS", (1,))
    monkeypatch.setattr(quick, "cross_entropy", lambda *_, **__: next(losses))
    held = np.isin(np.arange(12), [0, 2])
    tuned = fine_tune(learner(SHALLOW), *few, held, Tuning(loss="cpcc", epochs=1))
    assert tuned.history.best[0] == step


def test_a_tuned_model_learns_saves_and_keeps_its_held_out(
    fifty, hundred, tmp_path, monkeypatch
):
    queries = [each[:50] for each in pictures_and_labels(hundred / "query")]
    model = classifier("sha-cpcc:epochs=10,precision=f32").fit(*fifty)
    frozen = classifier("sha-cpcc:rate=0,epochs=1").fit(*fifty)
    assert model.score(*queries) > frozen.score(*queries) + 0.1
    model.save(path := tmp_path / "tuned.mw")
    # On the other engine, from the file alone.
    loaded = manyway.load(path, engine="openvino")
    assert loaded.predict_proba(queries[0]) == pytest.approx(
        model.predict_proba(queries[0]), abs=0.02
    )
    assert "fine-tuned" in loaded.info()["notes"][0]

    tasks, settle = [], settling.settle
    monkeypatch.setattr(settling, "settle", lambda *a: tasks.append(a[1]) or settle(*a))
    assert loaded.refit().info()["held_out_images"] == model.info()["held_out_images"]
    assert 20 <= tasks[0].spare.sum() <= 30


def test_the_literal_loop_leaves_nothing_to_hold_out(few):
    model = classifier("few-shot-baseline:tuning=paper,steps=2,rate=0.01").fit(*few)
    assert model.model_.contents.state.bias.any()
    assert model.expected_accuracy_ is model.refit().expected_accuracy_ is None


def test_a_module_can_be_tuned(few):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 5, 4), torch.nn.Flatten())
    before = module[0].weight.clone()
    model = classifier("pmf:epochs=3", manyway.Backbone(module, 32)).fit(*few)
    assert module[0].weight.equal(before)
    assert not model.model_.contents.learners[0].module[0].weight.equal(before)


@pytest.mark.parametrize(("rate", "kept"), [(1e-3, True), (0.0, False)])
def test_best_keeps_tuning_only_where_it_helps(
    rate, kept, hundred, monkeypatch, capsys
):
    best = presets.PRESETS["best"]
    best = replace(
        best,
        # Fresh weights have much to gain.
        pool=(manyway.Backbone(untrained("test_resnet", 48, 0)),),
        tuning=replace(
            best.tuning, rate=rate, epochs=4 if kept else 1, precision="f32"
        ),
    )
    monkeypatch.setitem(presets.PRESETS, "best", best)
    # A task this small gains about two standard errors, by how a processor rounds.
    monkeypatch.setattr(tuning, "_CLEAR_GAIN", 1)
    model = manyway.Classifier(preset="best", engine="torch", verbose=True)
    info = model.fit(hundred / "support").info()
    assert capsys.readouterr().err.startswith("Estimated time")
    assert any("-tuned" in each["name"] for each in info["learners"]) == kept
    assert info["notes"][0].startswith("fine-tuned") == kept
    assert info["notes"][0].endswith("no clear gain") != kept
    assert (info["held_out_images"] <= 110) == kept


def test_best_tunes_a_small_form_of_its_cheapest_transformer():
    pool = resolve_all(as_backbones([DINOV2, f"{DINOV2}@196", SMALL]))
    spec = tuning.learner_to_tune(pool).spec
    assert spec.name == f"{DINOV2}@112"
    assert spec == learner(f"{DINOV2}@112").spec
    assert tuning.learner_to_tune(pool[2:]) is None


def test_best_teaches_a_bounded_sample_of_whole_classes(hundred, monkeypatch):
    lessons, tune_on = [], tuning.tune_on
    monkeypatch.setattr(tuning, "MOST_TAUGHT", 62)
    monkeypatch.setattr(
        tuning, "tune_on", lambda *a: lessons.append(a[1]) or tune_on(*a)
    )
    manyway.Classifier(preset="best", learners=SHALLOW, engine="torch").fit(
        hundred / "support"
    )
    assert lessons[0].counts.tolist() == [5] * 12


def test_divergence_is_an_error(few):
    with pytest.raises(manyway.ManywayError, match="diverged"):
        classifier("pmf:tuning=paper,rate=1e30,steps=3", RESNET).fit(*few)
