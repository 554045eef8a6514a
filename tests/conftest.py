import os
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from support import DATA, SMALL, by_class, command

import manyway
import manyway.learners.hub  # Its settings also serve the tests that use the hub.
from manyway.benchmark.demo_task import write_demo_task

pytest_plugins = ["serving"]
# For the test processes, which start after this, and share the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on PATH")
    camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=camera)


@pytest.fixture(scope="session")
def graphs(tmp_path_factory, worker_id):
    """Converting a backbone takes seconds, so a run's processes share the result."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "graphs"
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory, graphs):
    cache = tmp_path_factory.mktemp("cache")
    (cache / "learners").symlink_to(graphs)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MANYWAY_CACHE", str(cache))
        patch.delenv("MANYWAY_CACHE_GB", raising=False)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MANYWAY_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def no_cache(empty_cache, monkeypatch):
    """In a folder of its own, since a limit of nothing would empty the shared one."""
    monkeypatch.setenv("MANYWAY_CACHE_GB", "0")


@pytest.fixture
def no_embeddings(empty_cache, graphs):
    """A cache that holds converted backbones alone."""
    empty_cache.mkdir()
    (empty_cache / "learners").symlink_to(graphs)
    return empty_cache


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


@pytest.fixture
def shop(model_file, tmp_path):
    """A model file that the test may change."""
    return Path(shutil.copy(model_file, tmp_path / "shop.mw"))


@pytest.fixture(scope="session")
def hundred(tmp_path_factory):
    """A hundred classes, of which the first twelve are ``glyphs``."""
    folder = tmp_path_factory.mktemp("hundred")
    write_demo_task(folder, 100)
    return folder


@pytest.fixture(scope="session")
def spare(hundred, glyphs):
    """The support pictures of classes that ``model`` lacks."""
    classes = by_class(hundred / "support")
    return {
        k: classes[k] for k in sorted(classes - by_class(glyphs / "support").keys())
    }


@pytest.fixture(scope="session")
def cli():
    def run(*arguments, ok=True, cwd=None, typed="", **environment):
        done = subprocess.run(
            command(*arguments),
            input=typed,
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
