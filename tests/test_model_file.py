import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image
from support import (
    SMALL,
    command,
    digest,
    domains,
    enrolled,
    pictures_and_labels,
    smooth_picture,
    task_of,
)

import manyway
from manyway.errors import LearnerError, ModelFileError
from manyway.heads.adaptive import fit_adaptive
from manyway.store.contents import Enrolled
from manyway.store.model_file import ModelFile
from manyway.store.reading import read_model
from manyway.store.schema import FORMAT, sealed
from manyway.store.shelf import THUMBNAIL, Shelf, features_kind

FIXTURES = Path(__file__).parent / "fixtures"
WEIGHTS = safetensors.numpy.save({"unused": np.zeros(1, "f")})


def altered(model_file, tmp_path, statement):
    path = shutil.copy(model_file, tmp_path / "altered.mw")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)
    return path


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_released_format_opens_whole(version, tmp_path):
    folder = FIXTURES / f"format-{version}"
    expected = json.loads((folder / "answers.json").read_text())
    manyway.load(folder / "model.mw").save(tmp_path / "again.mw")
    for path in (folder / "model.mw", tmp_path / "again.mw"):
        model = manyway.load(path)
        assert list(model.classes_) == expected["classes"]
        probabilities = model.predict_proba(
            [folder / name for name in expected["queries"]]
        )
        # Recorded in f32; a processor with bf16 moves them by about 0.01.
        np.testing.assert_allclose(probabilities, expected["probabilities"], atol=0.025)
        shelved = read_model(path).shelved()
        thumbnails = [content for (_, kind), content in shelved if kind == THUMBNAIL]
        assert len(thumbnails) == expected["pictures"]
        assert all(Image.open(BytesIO(each)).size[0] for each in thumbnails)
        assert model.refit().info()["classes"] == len(expected["classes"])
    # Changed in place, it takes the present format.
    path = shutil.copy(folder / "model.mw", tmp_path / "changed.mw")
    manyway.load(path).add(folder / expected["queries"][0], "new").save(path)
    assert list(manyway.load(path).classes_) == [*expected["classes"], "new"]
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (FORMAT,)


def test_support_features_are_stored(model_file, glyphs):
    paths, labels = pictures_and_labels(glyphs / "support")
    features = manyway.Embedder(SMALL).fit().transform(paths)
    contents = read_model(model_file)
    for path, label, row in zip(paths, labels, features, strict=True):
        assert (digest(path), str(path)) in contents.classes[label].pictures
        stored = contents.shelf[digest(path), features_kind(SMALL)]
        assert (np.frombuffer(stored, "<f2") == row).all()


def test_branches_survive_saving(model_file, tmp_path):
    contents = read_model(model_file)
    name = contents.learners[0].spec.name
    (features, labels), (queries, _) = domains(3, 50)
    state = fit_adaptive(task_of(labels, **{name: features})).state
    assert state.branches
    classes = dict.fromkeys(range(150), Enrolled())
    contents = replace(contents, classes=classes, label_type="<i8", state=state)
    ModelFile.create(tmp_path / "m.mw", contents)
    again = read_model(tmp_path / "m.mw").state
    assert (again.score({name: queries})[0] == state.score({name: queries})[0]).all()


def test_a_loaded_model_outlives_its_file(model_file, tmp_path):
    path = Path(shutil.copy(model_file, tmp_path / "m.mw"))
    path.chmod(0o600)
    model = manyway.load(path)
    model.save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    path.unlink()
    model.save(path)
    assert enrolled(path) == enrolled(model_file)


def test_a_failed_save_leaves_the_old_model(model_file, tmp_path):
    path = Path(shutil.copy(model_file, tmp_path / "m.mw"))
    contents = read_model(path)

    class Failing:
        def get(self, key):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ModelFile.create(path, replace(contents, shelf=Shelf(Failing())))
    assert path.read_bytes() == model_file.read_bytes()
    assert list(tmp_path.iterdir()) == [path]


def test_save_replaces_no_other_file(model, tmp_path):
    (tmp_path / "notes").write_text("keep")
    with pytest.raises(ModelFileError, match="not a manyway model"):
        model.save(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "keep"


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 99", "Upgrade manyway"),
        ("PRAGMA application_id = 0", "not a manyway model"),
        ("DELETE FROM classes WHERE rowid = 3", "damaged"),
        ("DELETE FROM terms WHERE id = 1", "damaged"),
        ("DELETE FROM facts WHERE name = 'learners'", "damaged"),
        ("UPDATE classes SET means = zeroblob(length(means))", "checksum"),
        ("CREATE TRIGGER t AFTER INSERT ON facts BEGIN SELECT 1; END", "tables"),
        ("DROP TABLE facts", "damaged"),
        ("UPDATE terms SET settings = '{'", "damaged"),
    ],
)
def test_unusable_files_say_why(model_file, tmp_path, statement, message):
    with pytest.raises(ModelFileError, match=message):
        manyway.load(altered(model_file, tmp_path, statement))


def test_a_file_cut_short_is_damaged(model_file, tmp_path):
    (tmp_path / "cut.mw").write_bytes(model_file.read_bytes()[:100_000])
    with pytest.raises(ModelFileError, match="damaged"):
        manyway.load(tmp_path / "cut.mw")


def test_no_changed_byte_gives_a_wrong_answer(model, shop, glyphs):
    queries = pictures_and_labels(glyphs / "query")[0][:2]
    expected, intact, refused = model.identify(queries), shop.read_bytes(), 0
    for at in np.random.default_rng(0).integers(len(intact), size=40):
        shop.write_bytes(intact[:at] + bytes([intact[at] ^ 64]) + intact[at + 1 :])
        try:
            assert manyway.load(shop).identify(queries) == expected
        except ModelFileError:
            refused += 1
    assert refused > 5


def forge_learner(path, **changes):
    """Rewrite a model's learner with valid checksums, as a stranger could."""
    with closing(sqlite3.connect(path)) as database, database:
        query = "SELECT value FROM facts WHERE name = 'learners'"
        (spec,) = json.loads(database.execute(query).fetchone()[0])
        config = json.dumps(changes.pop("config", {})).encode()
        row = sealed("learners", json.dumps([spec | changes]))
        database.execute("REPLACE INTO facts VALUES (?, ?, ?)", row)
        for name, content in [("config.json", config), ("model.safetensors", WEIGHTS)]:
            row = sealed(0, name, 0, content)
            database.execute("INSERT INTO assets VALUES (?, ?, ?, ?, ?)", row)


def test_other_weights_are_refused(shop):
    forge_learner(shop, weights="abc")
    with pytest.raises(LearnerError, match="not the ones recorded"):
        manyway.load(shop).predict([smooth_picture()])


WATCHING = """
import sys, manyway
from PIL import Image
sys.addaudithook(lambda event, given: event == "open" and print(given[0]))
try:
    model = manyway.load(sys.argv[1], engine="torch")
    model.identify(Image.new("RGB", (9, 9)))
except manyway.ManywayError:
    print("refused")
"""
NETWORK = {"architecture": "test_resnet"}


@pytest.mark.parametrize(
    "forgery",
    [
        lambda bait: {"revision": f"../../../../../../../../../..{bait}"},
        lambda bait: {
            "origin": "folder",
            "config": NETWORK | {"model_args": {"checkpoint_path": bait}},
        },
        lambda bait: {
            "origin": "folder",
            "config": NETWORK | {"pretrained_cfg": {"file": bait, "custom_load": True}},
        },
    ],
)
def test_a_strangers_model_opens_no_path_that_it_names(shop, tmp_path, forgery):
    (tmp_path / "bait").write_text("secret")
    forge_learner(shop, **forgery(str(tmp_path / "bait")))
    opened = subprocess.check_output([sys.executable, "-c", WATCHING, shop], text=True)
    assert "refused" in opened and "site-packages" in opened
    assert "/bait" not in opened


def test_read_only_models_and_folders_work(shop, glyphs, tmp_path):
    pictures = shutil.copytree(glyphs / "query", tmp_path / "pictures")
    for path in [*tmp_path.rglob("*"), tmp_path]:
        path.chmod(0o555)
    # Root writes anywhere, unless it gives up the right to.
    powers = "--bounding-set=-dac_override,-dac_read_search"
    prefix = ["setpriv", powers] if os.geteuid() == 0 else []

    def run(*arguments):
        line = prefix + command(*arguments)
        return subprocess.run(line, capture_output=True, text=True)

    assert run("evaluate", shop, pictures).returncode == 0
    assert run("audit", shop).returncode == 0
    assert "no permission" in run("add", shop, pictures).stderr
    tmp_path.chmod(0o755)
    assert "read-only" in run("remove", shop, "digit-one").stderr
    (pictures / "digit-one").chmod(0)
    done = run("fit", pictures, "-o", tmp_path / "new.mw", "--learner", SMALL)
    assert done.returncode == 0 and "digit-one: cannot be listed" in done.stderr
    done = run("sync", tmp_path / "new.mw", pictures, "--yes")
    assert done.returncode == 1 and "nothing is synced" in done.stderr
