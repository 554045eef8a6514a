"""A real server, and clients that keep a record of what it has acknowledged."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO

import httpx
import numpy as np
import pytest
from support import command, digest, encoded, smooth_picture

# No schema can say that an upload's bytes must be a picture's.
_FUZZING = """
[[operations]]
include-path = ["/api/predict", "/api/pictures"]
checks.positive_data_acceptance.expected-statuses = ["200", "409", "422"]
"""


def picture(seed):
    return encoded(smooth_picture(seed), "JPEG")


def picture_id(content):
    return digest(content)[:8].hex()


def uploads(*pictures):
    return [
        ("files", (each.name, each.read_bytes()))
        if isinstance(each, Path)
        else ("files", (f"{at}.jpg", each))
        for at, each in enumerate(pictures)
    ]


@dataclass
class Server:
    model: Path
    url: str
    process: subprocess.Popen
    errors: IO[str]
    http: httpx.Client

    def predict(self, *pictures, **query):
        return self.http.post("/api/predict", files=uploads(*pictures), params=query)

    def add(self, label, *pictures):
        query = {"label": label}
        return self.http.post("/api/pictures", files=uploads(*pictures), params=query)

    def rename(self, label, new, **options):
        body = {"label": new, **options}
        return self.http.patch("/api/class", params={"label": label}, json=body)

    def remove(self, label):
        return self.http.delete("/api/class", params={"label": label})

    def labels(self, **query):
        listed = self.http.get("/api/classes", params={"limit": 1000, **query})
        return [each["label"] for each in listed.json()["classes"]]

    def put_in_place(self, model):
        """Swap another file in, and wait until the server has read it."""
        Path(shutil.copy(model, self.model.with_suffix(".new"))).replace(self.model)
        # Any change follows the file first, even one that is refused.
        assert self.remove("").status_code == 404
        return self

    def fuzz(self, *options):
        """Run every check of schemathesis."""
        (self.model.parent / "schemathesis.toml").write_text(_FUZZING)
        run = [Path(sys.executable).with_name("st"), "run", f"{self.url}/openapi.json"]
        return subprocess.run(
            [*run, "--checks=all", *options],
            cwd=self.model.parent,
            capture_output=True,
            text=True,
        )

    def log(self):
        return Path(self.errors.name).read_text()


@contextmanager
def serving(model, *options, **environment):
    """Serve a copy of ``model`` on a free port of 127.0.0.1."""
    with (
        tempfile.TemporaryDirectory() as home,
        tempfile.NamedTemporaryFile("w") as errors,
        subprocess.Popen(
            command("serve", copy := shutil.copy(model, home), "--port", 0, *options),
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=os.environ | environment,
        ) as process,
    ):
        try:
            url = process.stdout.readline().strip().rpartition(" ")[2]
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
                server = Server(Path(copy), url, process, errors, http)
                assert url, server.log()
                yield server
            assert "Traceback" not in server.log(), server.log()
        finally:
            process.kill()


@pytest.fixture(scope="session")
def running(model_file):
    with serving(model_file) as server:
        yield server


@pytest.fixture
def server(running, model_file):
    return running.put_in_place(model_file)


def eventually(check):
    for _ in range(1200):
        if found := check():
            return found
        time.sleep(0.05)
    pytest.fail("it never happened")


class Customer:
    """Sends a mix of requests. It changes only its own classes, so it knows them."""

    def __init__(self, server, number, changing=0.1):
        self.server, self.prefix, self.changing = server, f"client {number}/", changing
        self.random, self.names = np.random.default_rng(number), count()
        self.statuses, self.changes = [], 0
        # Digests by label: as acknowledged, and as they are if the last request took.
        self.acknowledged = self.attempted = {}

    def run(self):
        """Until the server is killed."""
        try:
            while True:
                changing = self.random.random() < self.changing
                response, expected = self._change() if changing else self._other()
                self.statuses.append(response.status_code)
                assert response.status_code == expected, response.text
                self.changes += changing
                self.acknowledged = self.attempted
        except httpx.TransportError:
            assert self.server.process.wait(10) < 0

    def lost_nothing(self, classes):
        own = {k: each for k, each in classes.items() if k.startswith(self.prefix)}
        return own in (self.acknowledged, self.attempted)

    def _picture(self):
        return picture(self.random.integers(2**62))

    def _change(self):
        server, own = self.server, dict(self.acknowledged)
        self.attempted, new = own, f"{self.prefix}{next(self.names)}"
        old, action = next(iter(own), None), self.random.integers(3)
        if len(own) > 2:
            del own[old]
            return server.remove(old), 204
        if old and action == 0:
            own[new] = own.pop(old)
            return server.rename(old, new), 204
        label, content = old if old and action == 1 else new, self._picture()
        own[label] = own.get(label, set()) | {digest(content)}
        return server.add(label, content), 200

    def _other(self):
        server, content = self.server, self._picture()
        torn = {"content-type": "multipart/form-data; boundary=b"}
        requests = [
            *[(lambda: server.predict(content), 200)] * 6,
            (lambda: server.predict(content, b"", self._picture(), evidence=3), 200),
            (lambda: server.predict(content[: len(content) // 2]), 422),
            (lambda: server.add("never", content, self.random.bytes(500)), 422),
            (
                lambda: server.http.post("/api/predict", content=content, headers=torn),
                400,
            ),
            (lambda: server.http.get("/api/classes", params={"search": "client"}), 200),
            (lambda: server.http.get(f"/api/pictures/{picture_id(content)}"), 404),
        ]
        send, expected = requests[self.random.integers(len(requests))]
        return send(), expected
