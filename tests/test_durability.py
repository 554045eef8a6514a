"""Kills, full disks and rival processes: the model is wholly old or wholly new."""

import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from killing import commands, kill_repeatedly
from support import command, digest, enrolled

import manyway


@pytest.fixture(scope="module")
def more(spare, tmp_path_factory):
    folder = tmp_path_factory.mktemp("more")
    for label in list(spare)[:6]:
        shutil.copytree(spare[label][0].parent, folder / label)
    return folder


@pytest.mark.parametrize("name", ["fit", "add", "remove"])
def test_a_kill_leaves_the_old_model_or_the_new(name, model_file, shop, glyphs, more):
    arguments = commands(shop, glyphs / "support", more)[name]
    found = kill_repeatedly(model_file, shop, arguments, 3, np.random.default_rng(0))
    assert found["old"] + found["new"] == 3


HALF_A_CHANGE = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.executescript("PRAGMA cache_size = 1; BEGIN; DELETE FROM shelf")
os._exit(0)
"""


@pytest.mark.parametrize("replaced", [False, True])
def test_a_half_made_change_is_undone_and_harms_no_successor(shop, model, replaced):
    before, intact = enrolled(shop), shop.read_bytes()
    subprocess.run([sys.executable, "-c", HALF_A_CHANGE, shop], check=True)
    assert shop.with_name("shop.mw-journal").exists() and shop.read_bytes() != intact
    if replaced:
        shop.unlink()
        model.save(shop)
    assert enrolled(shop) == before
    assert list(shop.parent.iterdir()) == [shop]


@pytest.mark.parametrize("name", ["fit", "add", "remove"])
@pytest.mark.parametrize("room", [0.1, 0.4, 1.02])
def test_a_full_disk_leaves_the_old_model_or_the_new(name, room, shop, glyphs, more):
    arguments = command(*commands(shop, glyphs / "support", more)[name])
    before, limit = enrolled(shop), int(room * shop.stat().st_size)

    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = subprocess.run(
        arguments, capture_output=True, text=True, preexec_fn=fill_the_disk
    )
    assert "Traceback" not in done.stderr
    assert done.returncode or room > 0.1
    if done.returncode:
        assert done.stderr.splitlines()[-1].startswith("error: ")
        assert enrolled(shop) == before
    else:
        assert len(enrolled(shop)) == {"fit": 6, "add": 18, "remove": 9}[name]


ADDING = """
import sys, manyway
shop, *folders = sys.argv[1:]
model = manyway.load(shop)
for folder in folders:
    model.add(folder, folder).save(shop)
model.remove(folders[0]).save(shop)
"""
PREDICTING = """
import os, sys, manyway
shop, picture, stop = sys.argv[1:]
first = manyway.load(shop)
while not os.path.exists(stop):
    for model in (first, manyway.load(shop)):
        (answer,) = model.identify(picture)
        assert answer.evidence[0].path == picture, answer
"""


def test_processes_adding_while_others_predict_lose_nothing(shop, spare, glyphs):
    expected, stop = enrolled(shop), shop.with_name("stop")
    picture = next((glyphs / "support" / "digit-one").iterdir())
    shares = [list(spare.values())[start:15:3] for start in range(3)]

    def start(script, *arguments):
        return subprocess.Popen([sys.executable, "-c", script, shop, *arguments])

    readers = [start(PREDICTING, picture, stop) for _ in range(2)]
    writers = [start(ADDING, *(each[0].parent for each in share)) for share in shares]
    codes = [process.wait(300) for process in writers]
    stop.touch()
    assert codes + [process.wait(60) for process in readers] == [0] * 5
    for share in shares:
        expected |= {str(each[0].parent): set(map(digest, each)) for each in share[1:]}
    assert enrolled(shop) == expected
    assert len(manyway.load(shop).classes_) == 24
