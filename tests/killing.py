"""Killing commands at random moments. ``benchmarks/durability.py`` uses it too."""

import shutil
import subprocess
import time
from collections import Counter

from support import SMALL, command, enrolled

import manyway


def commands(model, support, spare):
    return {
        "fit": ("fit", spare, "-o", model, "--force", "--learner", SMALL),
        "add": ("add", model, spare),
        "remove": (
            "remove",
            model,
            *(each.name for each in sorted(support.iterdir())[:3]),
        ),
    }


def kill_repeatedly(original, model, arguments, times, random):
    """Counts of how the model was left. Anything but old or new is an assertion."""
    shutil.copy(original, model)
    old, started = enrolled(model), time.perf_counter()
    subprocess.run(command(*arguments), check=True, capture_output=True)
    seconds, new = time.perf_counter() - started, enrolled(model)
    assert old != new
    picture = (
        next(iter(manyway.load(original).model_.contents.enrolled)).pictures[0].path
    )
    found = Counter()
    for turn in range(times):
        manyway.load(original).save(model)
        with subprocess.Popen(
            command(*arguments), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            # Starting up takes most of the time, so most kills wait for the writing.
            if turn % 3 == 2:
                time.sleep(random.uniform(0, seconds))
            else:
                while process.poll() is None and not _half_written(model):
                    time.sleep(0.0002)
                time.sleep(random.uniform(0, 1) ** 3 * 0.08)
            process.kill()
        found["in mid-write"] += _half_written(model)
        left = enrolled(model)
        assert left in (old, new)
        assert manyway.load(model).predict(picture)[0] in left
        found["old" if left == old else "new"] += 1
    manyway.load(original).save(model)
    assert list(model.parent.iterdir()) == [model]
    return found


def _half_written(model):
    return any("draft" in p.name or "journal" in p.name for p in model.parent.iterdir())
