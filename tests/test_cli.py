"""The installed command, in real processes."""

import csv
import json
import shutil
import subprocess
import sys
from io import StringIO

import numpy as np
import pytest
from support import SMALL, pictures_and_labels, smooth_picture

import manyway


def rows_of(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_model_needs_neither_its_pictures_nor_the_cache(cli, glyphs, tmp_path):
    folder = shutil.copytree(glyphs / "support", tmp_path / "support")
    model = tmp_path / "a model?#.mw"
    fitted = cli("fit", folder, "-o", model, "--learner", SMALL)
    for fact in ("12", "60 (5 a class)", "Kept", "Expected accuracy"):
        assert fact in fitted.stdout
    assert "Embedding" in fitted.stderr
    assert cli("info", model).stdout in fitted.stdout
    command = ("predict", model, glyphs / "query", "--format", "jsonl")
    before = rows_of(cli(*command))
    shutil.rmtree(folder)
    assert rows_of(cli(*command, MANYWAY_CACHE=str(tmp_path / "new"))) == before


def test_predict_and_evaluate_agree_with_python(cli, model, model_file, glyphs):
    paths, labels = pictures_and_labels(glyphs / "query")
    rows = rows_of(cli("predict", model_file, *paths, "--format=jsonl", "--top=3"))
    assert list(rows[0])[:6] == [
        "path",
        "label",
        "probability",
        "known",
        "top",
        "error",
    ]
    assert [row["path"] for row in rows] == list(map(str, paths))
    assert [row["label"] for row in rows] == list(model.predict(paths))
    best = np.sort(model.predict_proba(paths))[:, :-4:-1]
    listed = [[each["probability"] for each in row["top"]] for row in rows]
    np.testing.assert_allclose(listed, best, atol=1e-6)
    result = json.loads(cli("evaluate", model_file, glyphs / "query", "--json").stdout)
    assert result["accuracy"] == model.score(paths, labels) <= result["top5"]
    assert (result["classes"], result["images"]) == (12, 12)
    assert 0 < result["ece"] < 0.3


def test_evaluate_counts_what_it_cannot_score(cli, model_file, glyphs, tmp_path):
    folder = shutil.copytree(glyphs / "query", tmp_path / "query")
    (folder / "digit-one").rename(folder / "stranger")
    (folder / "digit-two" / "empty.png").touch()
    done = cli("evaluate", model_file, folder, "--json")
    result = json.loads(done.stdout)
    counts = [result[name] for name in ("images", "unknown_images", "unreadable")]
    assert counts == [12, 1, 1]
    assert "stranger" in done.stderr and "empty.png" in done.stderr


def test_labels_stay_text_and_rows_match_inputs(cli, tmp_path):
    labels = ["=SUM(A1)", "[red]x\x1b[2J", 'a,"b"']
    paths = [tmp_path / f"{index}.png" for index in range(4)]
    for seed in range(3):
        smooth_picture(seed).save(paths[seed])
    paths[3].write_text("not a picture")
    model = manyway.Classifier("prototypes", learners=SMALL).fit(paths[:3], labels)
    model.save(tmp_path / "m.mw")
    command = ("predict", tmp_path / "m.mw", *paths)
    assert [row["label"] for row in rows_of(cli(*command, "--format=jsonl"))] == [
        *labels,
        None,
    ]
    table = list(
        csv.DictReader(StringIO(cli(*command, "--format=csv", "--top=2").stdout))
    )
    assert [row["label"] for row in table] == [
        "'=SUM(A1)",
        "[red]x\\x1b[2J",
        'a,"b"',
        "",
    ]
    assert table[0]["label_2"] and "not a picture" in table[3]["error"]
    for shown in (cli(*command), cli("info", tmp_path / "m.mw", "--labels")):
        assert "[red]x\\x1b[2J" in shown.stdout


def test_embed_writes_what_python_computes(cli, glyphs, tmp_path):
    cli("embed", glyphs / "query", "-o", tmp_path / "f.npz", "--learner", SMALL)
    embedder = manyway.Embedder(SMALL).fit()
    with np.load(tmp_path / "f.npz") as saved:
        assert (saved["features"] == embedder.transform(saved["paths"])).all()
        assert len(saved["paths"]) == 12
        assert list(json.loads(str(saved["views"]))) == list(embedder.views_)


@pytest.fixture
def messy(tmp_path, glyphs, model_file):
    (tmp_path / "empty").mkdir()
    shutil.copytree(glyphs / "support" / "digit-one", tmp_path / "one" / "only")
    (tmp_path / "good").symlink_to(glyphs / "support")
    (tmp_path / "notes.txt").write_text("keep")
    shutil.copy(model_file, tmp_path / "old.mw")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit nowhere -o old.mw --force", "nowhere: no such file or folder"),
        ("fit empty -o old.mw --force", "no pictures found"),
        ("fit one -o old.mw --force", "at least two classes; found only 'only'"),
        ("fit one/only -o old.mw --force", "no class folder"),
        ("fit good -o old.mw", "--force"),
        ("fit good -o notes.txt --force", "not a manyway model"),
        ("fit good -o nowhere/new.mw", "does not exist"),
        ("fit good -o empty", "not a file"),
        ("fit good -o old.mw --force --method best", "method must be one of"),
        ("fit good -o old.mw --force --engine gpu", "engine must be one of"),
        ("predict notes.txt good", "not a manyway model"),
        ("predict old.mw nowhere.jpg", "no such file"),
        ("predict old.mw empty", "no pictures found"),
        ("evaluate old.mw good --report notes.txt", "not a manyway report"),
        ("audit old.mw --report old.mw", "not a manyway report"),
        ("predict old.mw good --false-reject 5", "must be a fraction"),
        ("predict old.mw good --coverage 90", "must be a fraction"),
        ("add old.mw one/only", "no class folder"),
        ("add notes.txt good", "not a manyway model"),
        ("remove old.mw", "give classes"),
        ("remove old.mw digit-one digit-on", "Did you mean 'digit-one'"),
        ("remove old.mw --picture notes.txt", "not among the model's support"),
        ("rename old.mw digit-one digit-two", "already has a class 'digit-two'"),
        ("sync old.mw empty --yes", "no pictures found"),
        ("embed good -o old.mw --force", "not an .npz"),
        ("info nowhere.mw", "no such file"),
        ("demo one", "holds other files"),
    ],
)
def test_bad_input_gets_one_line_and_harms_nothing(
    cli, messy, model_file, command, message
):
    done = cli(*command.split(), ok=False, cwd=messy)
    (line,) = done.stderr.splitlines()
    assert line.startswith("error: ") and message in line
    assert not done.stdout
    assert (messy / "old.mw").read_bytes() == model_file.read_bytes()
    assert (messy / "notes.txt").read_text() == "keep"


def test_demo_leaves_commands_that_work(cli, tmp_path):
    done = cli("demo", "--classes", "6", cwd=tmp_path)
    assert "plain prototypes" in done.stdout
    commands = done.stdout.partition("Try it:\n")[2].splitlines()
    assert len(commands) == 2
    for command in commands:
        assert cli(*command.split()[1:], cwd=tmp_path).stdout


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "manyway", *map(str, arguments)],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_and_cpu_prediction_import_little(model_file, tmp_path):
    assert not imported_by("--help") & {"numpy", "torch", "sklearn", "openvino"}
    command = ("predict", model_file, tmp_path, "--engine", "openvino")
    for seed in (301, 302):
        smooth_picture(seed).save(tmp_path / "new.png")
        modules = imported_by(*command)
    assert "openvino" in modules
    assert not modules & {"torch", "sklearn", "scipy"}
