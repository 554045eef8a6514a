"""The API's answers and changes, on a real server."""

import json
import signal
import sqlite3
from contextlib import closing
from http.client import HTTPConnection
from io import BytesIO
from pathlib import Path

import httpx
import pytest
from PIL import Image
from serving import eventually, picture, picture_id, uploads
from support import SMALL, by_class, digest, enrolled, pictures_and_labels

import manyway
from manyway.learners.cache_folder import cache_folder


def test_answers_are_those_of_the_command_line(server, cli, glyphs):
    paths, _ = pictures_and_labels(glyphs / "query")
    options = ("--format", "jsonl", "--top", 3, "--evidence", 2, "--coverage", 0.5)
    lines = cli("predict", server.model, *paths, *options).stdout.splitlines()
    # More than a batch.
    answers = server.predict(*paths * 3, top=3, evidence=2, coverage=0.5).json()

    def rounded(text):
        return json.loads(text, parse_float=lambda x: pytest.approx(float(x), abs=1e-3))

    rows = [rounded(line) for line in lines]
    assert answers == [row | {"path": Path(row["path"]).name} for row in rows] * 3
    assert "libtorch" not in Path(f"/proc/{server.process.pid}/maps").read_text()


def test_concurrent_requests_share_batches_but_not_answers(server, model, glyphs):
    paths, _ = pictures_and_labels(glyphs / "query")
    before = server.http.get("/api/model").json()["classified"]
    clients = [HTTPConnection(server.url.removeprefix("http://")) for _ in paths]
    # Paused, so that all the requests are there when it next looks.
    server.process.send_signal(signal.SIGSTOP)
    try:
        for at, (client, path) in enumerate(zip(clients, paths, strict=True)):
            sent = httpx.Request("POST", server.url, files=uploads(path))
            address = f"/api/predict?top={1 + at % 2}"
            client.request("POST", address, sent.read(), dict(sent.headers))
    finally:
        server.process.send_signal(signal.SIGCONT)
    answers = [json.load(client.getresponse())[0] for client in clients]
    assert [each["label"] for each in answers] == list(model.predict(paths))
    assert [len(each["top"]) for each in answers] == [1, 2] * 6
    after = server.http.get("/api/model").json()["classified"]
    assert after["pictures"] - before["pictures"] == 12
    assert after["batches"] - before["batches"] <= 6


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"words", "not a picture"), (picture(0)[:700], "be decoded")],
    ids=["empty", "text", "cut short"],
)
def test_a_bad_picture_is_named_with_its_cause(server, content, cause):
    before = enrolled(server.model)
    for refused in (server.predict(content), server.add("new", content, picture(1))):
        assert refused.status_code == 422
        assert refused.json()["detail"].startswith("0.jpg: ")
        assert cause in refused.json()["detail"]
    bad, good = server.predict(content, picture(1)).json()
    assert cause in bad["error"]
    assert good["label"] in before
    assert enrolled(server.model) == before


@pytest.mark.parametrize("label", ["..", "a/b?c#d%2F&e+", "<b>牛\n乳</b> 🥛", "7"])
def test_a_class_is_taught_renamed_and_erased_under_any_label(server, label):
    before, pictures = enrolled(server.model), [picture(1), picture(2)]
    assert [each["new"] for each in server.add(label, *pictures).json()] == [True] * 2
    assert enrolled(server.model) == before | {label: set(map(digest, pictures))}
    assert server.predict(pictures[0]).json()[0]["label"] == label
    shown = server.http.get("/api/class", params={"label": label}).json()
    assert [each["id"] for each in shown["pictures"]] == list(map(picture_id, pictures))
    address = f"/api/pictures/{picture_id(pictures[0])}"
    thumbnail = server.http.get(address).content
    assert Image.open(BytesIO(thumbnail)).size == (96, 64)

    assert server.rename(label, label * 2).status_code == 204
    assert server.remove(label).status_code == 404
    assert server.remove(label * 2).status_code == 204
    assert enrolled(server.model) == before
    assert server.http.get(address).status_code == 404
    assert thumbnail not in server.model.read_bytes()


def test_pictures_move_and_leave_by_id(server, glyphs):
    one = by_class(glyphs / "support")["digit-one"][0]
    address = f"/api/pictures/{picture_id(one)}"

    def holders():
        return {k for k, each in enrolled(server.model).items() if digest(one) in each}

    assert not server.add("digit-one", one).json()[0]["new"]
    assert server.add("digit-two", one).json()[0]["also_in"] == ["digit-one"]
    server.http.patch(address, params={"label": "digit-two"}, json={"label": "new"})
    assert holders() == {"digit-one", "new"}
    assert server.http.delete(address, params={"label": "digit-two"}).status_code == 404
    server.http.delete(address, params={"label": "new"})
    assert holders() == {"digit-one"}
    assert "new" not in server.labels()
    server.http.delete(address)
    assert not holders()


def test_classes_merge_only_when_asked(server):
    before = enrolled(server.model)
    assert server.rename("digit-one", "digit-two").status_code == 409
    assert server.rename("digit-one", " ").status_code == 409
    assert enrolled(server.model) == before
    assert server.rename("digit-one", "digit-two", merge=True).status_code == 204
    before["digit-two"] |= before.pop("digit-one")
    assert enrolled(server.model) == before


@pytest.mark.parametrize("labels", [(7, 2**60 + 1), (7.0, 0.5)])
def test_number_labels_stay_numbers(server, tmp_path, labels):
    model = manyway.Classifier(learners=SMALL, method="prototypes")
    model.fit([picture(1), picture(2)], list(labels)).save(tmp_path / "n.mw")
    server.put_in_place(tmp_path / "n.mw")
    assert repr(server.predict(picture(2)).json()[0]["label"]) == repr(labels[1])
    assert server.remove(labels[1]).json()["detail"].endswith("fewer than two classes.")
    assert "numbers" in server.add("seven", picture(3)).json()["detail"]
    assert server.rename("7", "8").status_code == 204
    assert set(enrolled(server.model)) == {8, labels[1]}


def test_search_pages_and_puts_the_closest_name_first(server):
    for old, new in [("zero", "Café"), ("one", "Au café"), ("two", "CAFÉ noir")]:
        server.rename(f"digit-{old}", new)
    assert server.labels(search="cafe\u0301") == ["Café", "CAFÉ noir", "Au café"]
    assert server.labels(search="noir caf") == ["CAFÉ noir"]
    assert server.labels(offset=9, limit=2) == sorted(enrolled(server.model))[9:11]


def test_audit_finds_a_wrong_label_and_drops_it_once_fixed(server, glyphs):
    wrong = picture_id(by_class(glyphs / "support")["digit-one"][0])

    def audit():
        found = server.http.get("/api/audit").json()
        return found["status"] != "running" and found

    server.http.patch(f"/api/pictures/{wrong}", json={"label": "digit-zero"})
    assert server.http.post("/api/audit").status_code == 202
    found = eventually(audit)
    first = found["mislabelled"]["rows"][0]
    assert (found["status"], first["id"]) == ("current", wrong)
    server.http.patch(f"/api/pictures/{wrong}", json={"label": first["suggested"]})
    assert audit()["status"] == "outdated"
    assert audit()["mislabelled"]["rows"] == found["mislabelled"]["rows"][1:]


def test_uploads_do_not_stay_in_the_embedding_cache(server, model):
    def cached(content):
        with closing(sqlite3.connect(cache_folder() / "embeddings.sqlite")) as cache:
            query = "SELECT 1 FROM entries WHERE substr(key, 1, 32) = ?"
            return cache.execute(query, [digest(content)]).fetchone()

    model.predict([picture(70)])
    assert server.predict(picture(71)).status_code == 200
    assert not cached(picture(71))
    assert cached(picture(70))


def test_a_path_in_a_request_is_only_text(server, glyphs):
    before, path = enrolled(server.model), by_class(glyphs / "support")["digit-one"][0]
    for text in (str(path), path.as_uri()):
        for form in ({"data": {"files": text}}, {"files": {"files": (text, text)}}):
            assert server.http.post("/api/predict", **form).status_code == 422
        escaped = text.replace("/", "%2F")
        assert server.http.delete(f"/api/pictures/{escaped}").status_code == 404
    assert server.http.get("/page/%2E%2E/app.py").status_code == 404
    assert enrolled(server.model) == before


def test_schemathesis_finds_nothing(server):
    done = server.fuzz("--max-examples=10", "--seed=0")
    assert done.returncode == 0, done.stdout
    assert "Traceback" not in server.log()
