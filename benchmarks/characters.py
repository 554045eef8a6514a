"""15,000 Chinese characters in six fonts: accuracy, and how fitting scales.

Needs Debian's fonts-noto-cjk, fonts-wqy-zenhei, fonts-arphic-ukai, fonts-arphic-uming
and fonts-hanazono.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from common import header, row

from manyway import load
from manyway.benchmark.glyphs import draw, load_font, shared_characters, write_task

FONTS = [
    Path("/usr/share/fonts", name)
    for name in (
        "opentype/noto/NotoSansCJK-Regular.ttc",
        "opentype/noto/NotoSerifCJK-Regular.ttc",
        "truetype/wqy/wqy-zenhei.ttc",
        "truetype/arphic/ukai.ttc",
        "truetype/arphic/uming.ttc",
        "truetype/hanazono/HanaMinA.ttf",
    )
]


def manyway(*arguments) -> tuple[str, float, float]:
    """A whole process's output, its seconds, and its peak memory in GB."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "manyway", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return output, time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def adding(path: Path, characters: list[str]) -> float:
    """Median seconds to add five pictures never seen to a loaded model, and save it."""
    model, seconds = load(path), []
    fonts = [
        load_font(font, np.random.default_rng().uniform(0.6, 0.9)) for font in FONTS
    ]
    for character in characters:
        pictures = [draw(character, font) for font in fonts[:5]]
        started = time.perf_counter()
        model.add(pictures, character).save(path)
        seconds.append(time.perf_counter() - started)
    return float(np.median(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to draw the pictures")
    parser.add_argument("--ways", type=int, nargs="+", default=[1500, 15_000])
    options = parser.parse_args()

    ideographs = [c for c in shared_characters(FONTS) if "\u4e00" <= c <= "\u9fff"]
    characters = np.random.default_rng(0).permutation(ideographs).tolist()
    header(
        "Ways", "Accuracy", "Fit, cached", "Peak memory", "Model", "Add a class", "Kept"
    )
    for ways in options.ways:
        folder = options.folder / str(ways)
        if not folder.exists():
            write_task(characters[:ways], FONTS, folder, height=0.85)
        model = folder / "model.mw"
        fit = ("fit", folder / "support", "-o", model, "--force")
        if not model.exists():
            manyway(*fit)  # Fills the cache.
        _, cached, memory = manyway(*fit)
        result = json.loads(manyway("evaluate", model, folder / "query", "--json")[0])
        learners = json.loads(manyway("info", model, "--json")[0])["learners"]
        row(
            f"{ways:,}",
            result["accuracy"],
            f"{cached:.0f} s",
            f"{memory:.2f} GB",
            f"{model.stat().st_size / 1e9:.2f} GB",
            f"{adding(model, characters[-6:]):.2f} s",
            ", ".join(each["name"] for each in learners if each["kept"]),
        )


if __name__ == "__main__":
    main()
