"""The served model is the file's: through kills, failed saves and other writers."""

import resource
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import Customer, eventually, picture, serving
from support import SHALLOW, digest, enrolled

import manyway
from manyway.store.locking import locked


def test_a_kill_loses_no_acknowledged_change(model_file):
    with serving(model_file) as own, ThreadPoolExecutor(4) as pool:
        customers = [Customer(own, number, changing=0.4) for number in range(4)]
        runs = [pool.submit(each.run) for each in customers]
        try:
            eventually(lambda: min(each.changes for each in customers) >= 5)
        finally:
            own.process.kill()
            for each in runs:
                each.result()
        classes = enrolled(own.model)
    assert all(each.lost_nothing(classes) for each in customers)


def test_predictions_go_on_and_see_nothing_of_an_unsaved_change(server):
    with ThreadPoolExecutor(1) as pool:
        with locked(server.model):
            adding = pool.submit(server.add, "new", picture(1))
            seen = {server.predict(picture(1)).json()[0]["label"] for _ in range(40)}
            assert "new" not in seen
            assert not adding.done()
        assert adding.result().status_code == 200
    assert server.predict(picture(1)).json()[0]["label"] == "new"


@pytest.mark.parametrize(
    "change",
    [lambda it: it.rename("digit-one", "one"), lambda it: it.remove("digit-one")],
    ids=["in place", "as a new file"],
)
def test_a_change_that_cannot_be_saved_is_dropped(server, change):
    before = enrolled(server.model)
    limit = server.process.pid, resource.RLIMIT_FSIZE
    usual = resource.prlimit(*limit, (4096, resource.RLIM_INFINITY))
    failed = change(server)
    resource.prlimit(*limit, usual)
    assert failed.status_code == 503
    assert "could not be saved" in failed.json()["detail"]
    assert server.labels() == sorted(before)
    server.add("new", picture(1))
    assert enrolled(server.model) == before | {"new": {digest(picture(1))}}


def test_other_processes_changes_show_up(server, cli, glyphs, tmp_path):
    manyway.load(server.model).add([picture(1)], ["new"]).save(server.model)
    eventually(lambda: server.predict(picture(1)).json()[0]["label"] == "new")
    cli("remove", server.model, "new")
    eventually(lambda: "new" not in server.labels())

    kept = ["digit-one", "digit-two"]
    for label in kept:
        shutil.copytree(glyphs / "support" / label, tmp_path / label)
    cli("fit", tmp_path, "-o", server.model, "--force", "--learner", SHALLOW)
    eventually(lambda: server.labels() == kept)
    assert server.add("new", picture(1)).status_code == 200
    assert server.predict(picture(1)).json()[0]["label"] == "new"
    assert list(enrolled(server.model)) == [*kept, "new"]


def test_a_lost_file_stops_changes_but_not_answers(server, model_file):
    server.model.unlink()
    for cause in ("no such file", "not a manyway model"):
        refused = server.add("new", picture(1))
        assert (refused.status_code, cause in refused.text) == (503, True)
        assert server.http.get("/health").json() == {"status": "stale"}
        assert server.predict(picture(1), evidence=1).json()[0]["evidence"]
        server.model.write_text("words")
    server.put_in_place(model_file)
    assert server.http.get("/health").json() == {"status": "ok"}
