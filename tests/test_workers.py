"""Two real processes under torchrun, on 127.0.0.1."""

import json
import os
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from support import SHALLOW, SMALL, torchrun

import manyway


def run(*arguments):
    done = subprocess.run(
        torchrun(*arguments), capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_workers_gradients_equal_ones(glyphs):
    found = json.loads(run(Path(__file__).with_name("worker_checks.py"), glyphs))
    assert len(found) == 3
    for each in found:
        assert each["size"] > 1e-3
        assert len(each["gaps"]) == 2 and max(each["gaps"]) < 1e-10


def test_two_workers_meta_train_as_one_does(cli, glyphs, tmp_path):
    arguments = [
        "train",
        "meta",
        glyphs / "support",
        "--learner",
        SHALLOW,
        "--rate=1e-3",
    ]
    arguments += ["--shots=2", "--queries=3", "--epochs=1", "--episodes=3"]
    arguments += ["--precision=f32", "--validation", tmp_path / "validation"]
    for label in "ab":
        (folder := tmp_path / "validation" / label).mkdir(parents=True)
        for at, path in enumerate(sorted(glyphs.glob("query/*/*"))[label == "a" :: 2]):
            (folder / f"{at}.png").symlink_to(path)
    cli(*arguments, "-o", tmp_path / "1")
    assert run("-m", "manyway", *arguments, "-o", tmp_path / "2").count("Saved") == 1
    one, two = (json.loads((tmp_path / n / "training.json").read_text()) for n in "12")
    assert np.array(two["scores"]) == pytest.approx(np.array(one["scores"]), abs=0.01)
    one, two = (
        safetensors.numpy.load_file(tmp_path / n / "model.safetensors") for n in "12"
    )
    assert max(abs(one[name] - two[name]).max() for name in one) < 1e-5


def test_workers_embed_and_predict_in_order(
    cli, model, model_file, hundred, tmp_path, monkeypatch
):
    folder, output = hundred / "query", tmp_path / "features.npz"
    expected = manyway.Embedder(SMALL).fit().transform(folder)
    labels = model.predict(folder).tolist()
    run("-m", "manyway", "embed", folder, "--learner", SMALL, "-o", output)
    assert np.array_equal(np.load(output)["features"], expected)
    rows = run("-m", "manyway", "predict", model_file, folder, "--format=jsonl")
    assert [json.loads(row)["label"] for row in rows.splitlines()] == labels


def journal(folder):
    with suppress(sqlite3.Error):
        address = f"{(folder / 'episodes.sqlite').as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, uri=True)) as database:
            return set(database.execute("SELECT * FROM results"))
    return set()


@pytest.mark.skipif(
    not Path("/proc/self/task").exists(), reason="finds workers in /proc"
)
def test_a_rerun_after_a_lost_worker_does_only_what_is_missing(cli, glyphs, tmp_path):
    arguments = ["bench", glyphs / "support", "--learner", SMALL, "--method=protonet"]
    arguments += ["--shots=2", "--queries=3", "--episodes=1500", "--json"]
    shared = ["-m", "manyway", *arguments, "-o", tmp_path]
    with subprocess.Popen(torchrun(*shared), stderr=subprocess.DEVNULL) as launcher:
        while len(journal(tmp_path)) < 10:
            assert launcher.poll() is None
            time.sleep(0.01)
        lists = Path(f"/proc/{launcher.pid}/task").glob("*/children")
        children = [int(pid) for each in lists for pid in each.read_text().split()]
        os.kill(max(children), signal.SIGKILL)
    assert launcher.returncode
    # Each row has its own timing, so one that was done again would differ.
    assert len(before := journal(tmp_path)) < 1500
    (resumed,) = json.loads(run(*shared))["results"]
    assert before < journal(tmp_path)
    (alone,) = json.loads(cli(*arguments).stdout)["results"]
    assert resumed["accuracies"] == alone["accuracies"]
