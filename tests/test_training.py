"""Training learners, and using what was trained."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import SHALLOW, SMALL, by_class, pictures_and_labels, torchrun

import manyway
from manyway.images.labelled import find_labelled
from manyway.learners.building import untrained
from manyway.learners.network import probe_pixels
from manyway.learners.pool import as_backbones
from manyway.training import meta, pixels
from manyway.training.checkpoint import Checkpoint
from manyway.training.hardware import Hardware
from manyway.training.loop import Course, train
from manyway.training.runs import run_domains, run_meta
from manyway.training.settings import DomainTraining, MetaTraining
from manyway.training.trainee import Trainee

QUICK = MetaTraining(shots=2, queries=3, epochs=3, episodes=3, rate=1e-3)


def interrupt_at(monkeypatch, saves):
    """Stop, as Ctrl-C would, once this many checkpoints are written."""
    save, left = Checkpoint.save, iter(range(saves - 1))

    def saving(*arguments):
        save(*arguments)
        if next(left, None) is None:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", saving)


@pytest.mark.parametrize("kind", ["meta", "domains"])
def test_an_interrupted_run_resumes_exactly(kind, hundred, tmp_path, monkeypatch):
    found = find_labelled([hundred / "support"])
    # Checkpoints of a whole ResNet-18 take long to write.
    monkeypatch.setattr("manyway.training.runs.DOMAIN_ARCHITECTURE", "test_resnet")

    def run(folder, seed=0):
        if kind == "meta":
            learner, settings = (
                as_backbones(SHALLOW)[0].learner,
                replace(QUICK, seed=seed),
            )
            return run_meta(
                learner, found, None, settings, folder / "a", engine="openvino"
            )
        settings = DomainTraining(steps=6, restart=2, batch=8, seed=seed)
        return dict(run_domains({"a": found}, settings, folder, 40, engine="openvino"))[
            "a"
        ]

    def last_weights(folder):
        """The last checkpoint's, since the best may be from before the stop."""
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            interrupt_at(patch, 3 if folder.name == "whole" else 2)
            run(folder)
        return torch.load(folder / "a" / "checkpoint.pt")["state"]["model"]

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_at(patch, 1)
        run(tmp_path / "stopped")
    with pytest.raises(manyway.ManywayError, match="other settings"):
        run(tmp_path / "stopped", seed=1)
    whole, resumed = map(last_weights, [tmp_path / "whole", tmp_path / "stopped"])
    assert all(whole[name].equal(resumed[name]) for name in whole)
    history = run(tmp_path / "stopped")
    assert history.scores == run(tmp_path / "whole").scores
    assert run(tmp_path / "stopped").seconds == history.seconds
    with pytest.raises(manyway.ManywayError, match="another learner"):
        run(tmp_path / "stopped", seed=1)


def test_early_stopping_keeps_the_best_weights():
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    course = Course(
        steps=100,
        loss=lambda *_: -model.weight.sum(),
        rate=lambda _: 1,
        validate=lambda: -abs(model.weight.item() - 6),
        validate_every=2,
        patience=3,
    )
    history = train(model, torch.optim.SGD(model.parameters()), course)
    assert (history.step, history.best[0], model.weight.item()) == (12, 6, 6)


@pytest.mark.parametrize(("fix", "ways"), [(False, 8), (True, 5)])
def test_ways_set_the_episodes_and_the_rate(fix, ways, hundred, tmp_path, monkeypatch):
    seen = {}

    def spy(model, optimiser, course, *_):
        monkeypatch.setattr(meta, "shard_loss", lambda *a: len(a[2].classes))
        seen.update(ways=course.loss(0, np.random.default_rng()), rate=course.rate(5))
        raise KeyboardInterrupt

    monkeypatch.setattr(meta, "train", spy)
    settings = replace(QUICK, ways=8, fix=fix, epochs=10, episodes=10)
    found, learner = (
        find_labelled([hundred / "support"]),
        as_backbones(SHALLOW)[0].learner,
    )
    with pytest.raises(KeyboardInterrupt):
        run_meta(learner, found, None, settings, tmp_path)
    assert seen == {"ways": ways, "rate": pytest.approx(1e-3 * ways / 5)}


def test_a_meta_trained_backbone_is_a_better_learner(cli, hundred, tmp_path):
    arguments = [
        "train",
        "meta",
        hundred / "support",
        "--learner",
        SHALLOW,
        "--shots=2",
    ]
    arguments += ["--queries=3", "--epochs=2", "--episodes=12", "--rate=3e-3"]
    cli(*arguments, "-o", tmp_path / "trained")
    queries = pictures_and_labels(hundred / "query")
    before, after = (
        manyway.Classifier("protonet", learners=each, engine="torch")
        .fit(hundred / "support")
        .score(*queries)
        for each in (SHALLOW, tmp_path / "trained")
    )
    assert after > before
    overlapping = [*arguments, "--validation", hundred / "query", "-o", tmp_path / "x"]
    assert "in both" in cli(*overlapping, ok=False).stderr


def test_domain_training_reads_only_what_is_listed(glyphs, tmp_path, monkeypatch):
    found, read, seen = find_labelled([glyphs / "support"]), pixels.read, set()
    listed = replace(found, paths=found.paths[:15], labels=found.labels[:15])
    monkeypatch.setattr(pixels, "read", lambda path: seen.add(path) or read(path))
    dict(run_domains({"a": listed}, DomainTraining(steps=2, batch=4), tmp_path, 40))
    assert seen == set(listed.paths)


def test_every_layer_of_a_fresh_resnet_learns_from_the_first_step():
    trainee = Trainee(untrained("resnet18", 40, 0), Hardware())
    trainee.trained.train()
    trainee.embed(torch.from_numpy(probe_pixels(40)))[:, ::2].sum().backward()
    assert all(each.grad.any() for each in trainee.trained.parameters())


def test_domain_learners_from_a_table_serve_every_pool(cli, glyphs, tmp_path):
    rows = [
        f"{path},{'ab'[at % 2]}/{label}"
        for at, (label, paths) in enumerate(by_class(glyphs / "support").items())
        for path in paths
    ]
    (tmp_path / "broken.png").write_bytes(b"no picture")
    table, folder = tmp_path / "selected.csv", tmp_path / "learners"
    table.write_text("\n".join(["path,label", *rows, "broken.png,a/digit-one"]))
    arguments = ["train", "domains", table, "-o", folder, "--steps=2", "--batch=7"]
    done = subprocess.run(
        torchrun("-m", "manyway", *arguments), capture_output=True, text=True
    )
    assert done.returncode == 0 and "broken.png" in done.stderr, done.stderr
    assert json.loads((folder / "b" / "training.json").read_text())["step"] == 2
    weights, pool = folder / "urt.safetensors", ["--learner", folder, "--engine=torch"]
    cli("train", "urt", table, *pool, "--episodes=2", "-o", weights)
    model = manyway.Classifier("urt", learners=folder, engine="torch")
    model.fit(glyphs / "support").save(tmp_path / "urt.mw")
    shutil.rmtree(folder)
    loaded = manyway.load(tmp_path / "urt.mw", engine="torch").refit(glyphs / "support")
    specs = [each.spec for each in loaded.model_.contents.learners]
    assert [spec.name for spec in specs] == ["a@84", "b@84"]
    assert {dict(spec.parts)[dict(spec.views)["final"][0]] for spec in specs} == {512}


def test_fit_takes_embeds_features(cli, glyphs, tmp_path):
    features, support = tmp_path / "features.npz", glyphs / "support"
    cli("embed", support, "--learner", SMALL, "-o", features)
    # Changed, so that a fit which ran the backbone instead would show.
    arrays = dict(np.load(features))
    np.savez(features, **arrays | {"features": -arrays["features"]})
    cli(
        "fit",
        support,
        "--features",
        features,
        "--method=protonet",
        "-o",
        tmp_path / "m.mw",
    )
    assert manyway.load(tmp_path / "m.mw").score(*pictures_and_labels(support)) == 0
    assert (
        "--features" in cli("fit", features, "-o", tmp_path / "n.mw", ok=False).stderr
    )
    wrong = ["fit", support, "--features", tmp_path / "m.mw", "-o", tmp_path / "n.mw"]
    assert "not a file of features" in cli(*wrong, ok=False).stderr
