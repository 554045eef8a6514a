import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import SMALL, domains, pictures_and_labels, smooth_picture, task_of

import manyway
from manyway.errors import LearnerError, ModelFileError
from manyway.heads.adaptive import fit_adaptive
from manyway.store.reading import read_model
from manyway.store.schema import FORMAT
from manyway.store.writing import write_model

FIXTURES = Path(__file__).parent / "fixtures"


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
        np.testing.assert_allclose(probabilities, expected["probabilities"], atol=0.01)
        support = list(read_model(path).support)
        assert len(support) == expected["pictures"]
        assert all(Image.open(BytesIO(each.thumbnail)).size[0] for each in support)


def test_support_features_are_stored(model_file, glyphs):
    paths, labels = pictures_and_labels(glyphs / "support")
    features = manyway.Embedder(SMALL).fit().transform(paths)
    contents = read_model(model_file)
    for stored, path, label, row in zip(
        contents.support, paths, labels, features, strict=True
    ):
        assert (stored.path, contents.labels[stored.label]) == (str(path), label)
        assert (stored.features[0] == row).all()


def test_branches_survive_saving(model_file, tmp_path):
    contents = read_model(model_file)
    name = contents.learners[0].spec.name
    (features, labels), (queries, _) = domains(3, 50)
    state = fit_adaptive(task_of(labels, **{name: features})).state
    assert state.branches
    contents = replace(
        contents, labels=np.arange(150), taxonomy=[()] * 150, state=state
    )
    write_model(contents, tmp_path / "m.mw")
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
    assert len(list(read_model(path).support)) == 60


def test_a_failed_save_leaves_the_old_model(model_file, tmp_path):
    path = Path(shutil.copy(model_file, tmp_path / "m.mw"))
    contents = read_model(path)

    def failing():
        yield next(iter(contents.support))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_model(replace(contents, support=failing()), path)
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
        ("DELETE FROM means WHERE class = 3", "damaged"),
        ("DELETE FROM learners", "damaged"),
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


def test_other_weights_are_refused(model_file, tmp_path):
    change = "UPDATE learners SET spec = json_set(spec, '$.weights', 'abc')"
    with pytest.raises(LearnerError, match="not the ones recorded"):
        manyway.load(altered(model_file, tmp_path, change)).predict([smooth_picture()])
