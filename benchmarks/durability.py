"""Kill fit, add and remove at random moments, and check what is left each time."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import ROOT, header, row

import manyway
from manyway.benchmark.demo_task import write_demo_task

sys.path.insert(0, str(ROOT / "tests"))
from killing import commands, kill_repeatedly
from support import SMALL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=34, help="of each command")
    kills, random = parser.parse_args().kills, np.random.default_rng(0)

    with tempfile.TemporaryDirectory() as scratch:
        support, spare, home = (Path(scratch, n) for n in ("support", "spare", "home"))
        write_demo_task(Path(scratch), 18)
        spare.mkdir()
        home.mkdir()
        for folder in sorted(support.iterdir())[12:]:
            shutil.move(folder, spare)
        original, model = Path(scratch, "original.mw"), home / "shop.mw"
        manyway.Classifier(learners=SMALL).fit(support).save(original)
        header("Command", "Kills", "In mid-write", "Wholly old", "Wholly new")
        for name, arguments in commands(model, support, spare).items():
            found = kill_repeatedly(original, model, arguments, kills, random)
            row(name, kills, found["in mid-write"], found["old"], found["new"])


if __name__ == "__main__":
    main()
