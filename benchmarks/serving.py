"""The server's speed against the Python API's, and a soak that ends in a kill."""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import httpx
import numpy as np
from common import ROOT, flatten, header, load_split, row

import manyway
from manyway.benchmark.demo_task import write_demo_task

sys.path.insert(0, str(ROOT / "tests"))
from serving import Customer, picture, serving, uploads
from support import SMALL, enrolled

CLIENTS = 16
ROUNDS = 3
ROUND_SECONDS = 3


def timed(work, *arguments) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def over_http(url: str, pictures: list[bytes], clients: int) -> tuple[float, list]:
    """Seconds for all the pictures, sent one a request, and for each."""
    # Bare connections and ready bodies, as the clients share the server's cores.
    made = [httpx.Request("POST", url, files=uploads(each)) for each in pictures]
    requests, seconds = iter([(each.read(), dict(each.headers)) for each in made]), []

    def send(connection: HTTPConnection, request) -> None:
        connection.request("POST", "/api/predict", *request)
        response = connection.getresponse()
        assert response.read() and response.status == 200

    def client(_: int) -> None:
        with closing(HTTPConnection(url.removeprefix("http://"))) as connection:
            seconds.extend([timed(send, connection, each) for each in requests])

    with ThreadPoolExecutor(clients) as pool:
        return timed(lambda: list(pool.map(client, range(clients)))), seconds


def compare(path: Path, photos: list[Path]) -> list:
    def unseen(count: int) -> list[bytes]:
        # Bytes past a JPEG's end keep the embedding cache from answering.
        chosen = np.resize(np.array(photos), count)
        return [each.read_bytes() + os.urandom(8) for each in chosen]

    model, rates, direct, served = manyway.load(path), [], [], []
    with serving(path) as server:
        model.identify(unseen(4))
        over_http(server.url, unseen(4), 2)
        count = int(ROUND_SECONDS * 16 / timed(model.identify, unseen(16)))
        # In turns, so that a busy spell slows both alike.
        for _ in range(ROUNDS):
            python = timed(model.identify, unseen(count))
            http = over_http(server.url, unseen(count), CLIENTS)[0]
            rates.append((count / python, count / http))
            direct += [timed(model.identify, each) for each in unseen(8)]
            served += over_http(server.url, unseen(8), 1)[1]
    python, http = np.median(rates, axis=0)
    latencies = (f"{1000 * np.median(each):.1f} ms" for each in (direct, served))
    return [f"{python:.1f}/s", f"{http:.1f}/s", f"{http / python:.0%}", *latencies]


def speed(scratch: Path) -> None:
    split = load_split("grocery")
    split = split.cut(classes=list(split.support)[:20])
    header(
        "Learners",
        *("Python API", f"{CLIENTS} clients", "Share", "Direct call", "One client"),
    )
    for name, options in [("Default", {}), ("MobileNetV3 at 112", {"learners": SMALL})]:
        model = manyway.Classifier(**options).fit(*flatten(split.support))
        model.save(scratch / "model.mw")
        row(name, *compare(scratch / "model.mw", flatten(split.query)[0]))


def megabytes(pid: int) -> str:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return f"{pages * os.sysconf('SC_PAGESIZE') / 1e6:.0f} MB"


def soak(scratch: Path, requests: int = 10_000) -> None:
    write_demo_task(scratch, 40)
    path = scratch / "model.mw"
    manyway.Classifier(learners=SMALL).fit(scratch / "support").save(path)
    with serving(path) as server, ThreadPoolExecutor(CLIENTS) as pool:
        customers = [Customer(server, at, changing=0.05) for at in range(CLIENTS)]
        runs, memory = [pool.submit(each.run) for each in customers], []
        try:
            for tenth in range(1, 11):
                # This process is a second writer.
                other = manyway.load(server.model)
                other.add([picture(tenth)], [f"outside {tenth}"]).save(server.model)
                while sum(len(c.statuses) for c in customers) < tenth * requests / 10:
                    assert not any(run.done() and run.exception() for run in runs)
                    time.sleep(0.2)
                memory.append(megabytes(server.process.pid))
        finally:
            server.process.kill()
            for run in runs:
                run.result()
        classes = enrolled(server.model)
    assert all(each.lost_nothing(classes) for each in customers)
    assert sum(label.startswith("outside") for label in classes) == 10
    statuses = Counter(status for each in customers for status in each.statuses)
    print(f"\nStatuses: {dict(sorted(statuses.items()))}")
    print(f"Changes: {sum(each.changes for each in customers)}, none lost")
    print(f"Memory at each tenth: {', '.join(memory)}")
    with serving(path) as server:
        done = server.fuzz("--max-examples=100")
    assert done.returncode == 0, done.stdout
    print(done.stdout[done.stdout.index("Test cases:") :])


def main() -> None:
    parts = {"speed": speed, "soak": soak}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with tempfile.TemporaryDirectory() as scratch:
        parts[parser.parse_args().part](Path(scratch))


if __name__ == "__main__":
    main()
