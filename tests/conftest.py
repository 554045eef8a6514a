import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import DATA, SMALL

import manyway
from manyway.benchmark.demo_task import write_demo_task


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MANYWAY_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("MANYWAY_CACHE_GB", raising=False)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MANYWAY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"the evaluation pictures are not at {DATA}")
    return DATA


@pytest.fixture(scope="session")
def glyphs(tmp_path_factory):
    """Twelve classes: ``support`` has five pictures of each and ``query`` one."""
    folder = tmp_path_factory.mktemp("glyphs")
    write_demo_task(folder, 12)
    return folder


@pytest.fixture(scope="session")
def model(glyphs):
    return manyway.Classifier(learners=SMALL).fit(glyphs / "support")


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "glyphs.mw"
    model.save(path)
    return path


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, ok=True, cwd=None, **environment):
        done = subprocess.run(
            [Path(sys.executable).with_name("manyway"), *map(str, arguments)],
            capture_output=True,
            text=True,
            cwd=cwd,
            env=os.environ | environment,
            timeout=600,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert (done.returncode == 0) == ok, done.stderr
        return done

    return run
