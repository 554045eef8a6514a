"""No network once weights are present, and no usage data ever.

The libraries go quiet under pytest and CI, so each run is a plain process with a
fresh home. An audit hook records every attempt and stops it before it is sent.
"""

import os
import subprocess
import sys

import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from support import SMALL

from manyway.learners.pool import as_backbones, resolve_all

RECORDER = """
import os, sys

def record(event, arguments):
    if event in {"urllib.Request", "socket.getaddrinfo", "socket.gethostbyname",
                 "socket.connect", "socket.sendto"}:
        with open(os.environ["ATTEMPTS"], "a") as log:
            print(event, arguments[:2], file=log)
        raise OSError("the network is mocked")

sys.addaudithook(record)
"""
FIT_AND_PREDICT = f"""
import os, sys, time
import manyway
if sys.argv[2] == "off":
    del os.environ["OPENVINO_TELEMETRY_OPTOUT"]
model = manyway.Classifier(learners={SMALL!r}, engine="openvino").fit(sys.argv[1])
model.save("m.mw")
print(manyway.load("m.mw").predict(sys.argv[1])[0])
time.sleep(1)  # Reports are sent from threads.
"""


@pytest.fixture
def plain_python(tmp_path):
    # As sitecustomize, the recorder also reaches any process that a library starts.
    (tmp_path / "sitecustomize.py").write_text(RECORDER)
    (tmp_path / "home").mkdir()
    attempts = tmp_path / "attempts"
    attempts.touch()

    def run(*arguments, **environment):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
            env={
                "PATH": os.environ["PATH"],
                "HOME": str(tmp_path / "home"),
                "PYTHONPATH": str(tmp_path),
                "ATTEMPTS": str(attempts),
                **environment,
            },
        )
        return done, attempts.read_text()

    return run


@pytest.mark.parametrize("switch", ["on", "off"])
def test_nothing_is_sent_and_the_switch_is_why(plain_python, glyphs, switch):
    resolve_all(as_backbones(SMALL))
    done, attempts = plain_python(
        "-c", FIT_AND_PREDICT, glyphs / "support", switch, HF_HUB_CACHE=HF_HUB_CACHE
    )
    assert done.stdout.strip() == "digit-eight", done.stderr
    if switch == "on":
        assert attempts == ""
    else:
        assert "google-analytics" in attempts


def test_no_network_for_weights_is_one_line(plain_python, glyphs):
    done, attempts = plain_python("-m", "manyway", "fit", glyphs / "support", "-o", "m")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1
    assert "cannot fetch the weights" in line
    assert all("huggingface.co" in attempt for attempt in attempts.splitlines())
