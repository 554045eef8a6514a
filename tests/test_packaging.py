"""manyway as users get it: from a wheel, and with no network."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from huggingface_hub import constants
from support import by_class

import manyway
from manyway.learners.pool import DEFAULT_BACKBONES

ROOT = Path(__file__).parents[1]


def python(*arguments, **options):
    return subprocess.check_output([sys.executable, *arguments], text=True, **options)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    python("-m", "build", "--wheel", "--outdir", folder, ROOT)
    (built,) = folder.iterdir()
    return built


def test_the_wheel_holds_every_file_of_the_package(wheel):
    source = ROOT / "src"
    files = {
        path.relative_to(source).as_posix()
        for path in (source / "manyway").rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert "manyway/report/templates/page.html" in files
    with zipfile.ZipFile(wheel) as archive:
        assert {
            name for name in archive.namelist() if ".dist-info/" not in name
        } == files


def test_the_installed_wheel_runs_the_demo_and_a_report(wheel, tmp_path):
    site = tmp_path / "site"
    python("-m", "pip", "install", "--no-deps", "--no-index", "--target", site, wheel)
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    home = python("-c", "import manyway; print(manyway.__file__)", **elsewhere)
    assert home.startswith(str(site))

    command = site / "bin" / "manyway"
    shown = python(command, "demo", "--classes=3", "--engine=torch", **elsewhere)
    assert "On 3 characters" in shown
    python(command, "audit", "manyway-demo/demo.mw", "--report=r.html", **elsewhere)
    assert "digit-one" in (tmp_path / "r.html").read_text("utf-8")


def test_the_manuals_folders_of_weights_need_no_hub(glyphs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "install.md").read_text("utf-8")
    exec(*re.findall(r"```python\n(.*?)```", page, re.S), {})
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "empty"))

    folders = re.findall(r"--learner (\S+)", page)
    assert folders == [f"weights/{name}" for name in DEFAULT_BACKBONES]
    assert set(map(Path, folders)) == set(Path("weights").iterdir())
    model = manyway.Classifier(learners=f"{folders[-1]}@64", engine="torch")
    classes = by_class(glyphs / "support")
    pictures, labels = classes["digit-one"] + classes["digit-two"], [1] * 5 + [2] * 5
    assert model.fit(pictures, labels).predict(pictures).tolist() == labels
