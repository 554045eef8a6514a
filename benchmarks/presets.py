"""Whole processes beside the usual recipe: fitting, predicting and starting up."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
import recipe
import torch
from baselines import logistic, tune_logistic
from common import SETS, flatten, header, load_split, row
from matplotlib.figure import Figure
from speed import phone_photos

import manyway
from manyway.learners.pool import DINOV2, MOBILENET

PRESETS = ["default", "fast"]
MANYWAY = [sys.executable, "-m", "manyway"]
RECIPE = [sys.executable, recipe.__file__]


def timed(*command) -> tuple[float, str]:
    """With weights and graphs present, and no features cached."""
    for stale in Path(os.environ["MANYWAY_CACHE"]).glob("embeddings.*"):
        stale.unlink()
    started = time.perf_counter()
    done = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, check=True
    )
    return time.perf_counter() - started, done.stdout


def table(path: Path, paths, labels=None) -> Path:
    pairs = zip(paths, ["?"] * len(paths) if labels is None else labels, strict=True)
    path.write_text("\n".join(["path\tlabel", *(f"{p}\t{k}" for p, k in pairs)]))
    return path


def fit_and_predict(name: str, folder: Path) -> dict[str, tuple[float, float]]:
    """Each entrant's seconds and accuracy."""
    split = load_split(name)
    (support, labels), (queries, truth) = flatten(split.support), flatten(split.query)
    taught, state = table(folder / "support.tsv", support, labels), folder / name
    seconds, lines = timed(*RECIPE, state, table(folder / "query.tsv", queries), taught)
    known, asked = torch.load(state)[0].numpy(), torch.load(f"{state}.queries").numpy()
    guesses = logistic(known, labels, asked, tune_logistic(known, labels))
    found = {
        "Prototypes": (seconds, np.mean(lines.splitlines() == truth)),
        # Given the time of the faster head.
        "Logistic regression": (seconds, np.mean(guesses == truth)),
    }
    for preset in PRESETS:
        model = folder / f"{name}-{preset}.mw"
        fitting = timed(*MANYWAY, "fit", taught, "--preset", preset, "-o", model)[0]
        seconds, lines = timed(*MANYWAY, "predict", model, *queries, "--format=jsonl")
        guesses = [json.loads(line)["label"] for line in lines.splitlines()]
        found[preset] = (fitting + seconds, np.mean(guesses == truth))
    return found


def compare_sets(options, folder: Path) -> None:
    header(
        "Set",
        "Recipe (s)",
        "Prototypes",
        "Logistic",
        *(f"{p}: {n}" for p in PRESETS for n in ("ratio", "accuracy")),
    )
    ratios, accuracies = [], []
    for name in options.sets:
        found = fit_and_predict(name, folder)
        seconds, right = np.array([*found.values()]).T
        ratios.append(seconds[0] / seconds)
        accuracies.append(right)
        _row(name, f"{seconds[0]:.0f}", ratios[-1], right)
    ratios, accuracies = np.mean(ratios, axis=0), np.mean(accuracies, axis=0)
    _row("Mean", "", ratios, accuracies)
    if options.plot:
        plot(
            dict(zip(found, zip(ratios, 100 * accuracies, strict=True), strict=True)),
            options.plot,
        )


def _row(name: str, seconds: str, ratios, accuracies) -> None:
    ours = zip(ratios[2:], accuracies[2:], strict=True)
    row(name, seconds, *accuracies[:2], *(c for r, a in ours for c in (f"{r:.1f}x", a)))


def plot(places: dict[str, tuple[float, float]], path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, place in places.items():
        ours = name in PRESETS
        axes.plot(*place, "o", c="#0b6bcb" if ours else "#8a8a8a", ms=9)
        label = f"manyway, {name}" if ours else f"timm and {name.lower()}"
        axes.annotate(label, place, (9, -3), textcoords="offset points")
    axes.set(xlabel="Speed of fit and predict, as a multiple of the usual recipe's")
    axes.set(
        ylabel="5-shot accuracy (%)", xlim=(0, 1.3 * max(x for x, _ in places.values()))
    )
    axes.margins(y=0.12)
    axes.grid(alpha=0.25)
    figure.savefig(path, dpi=100)


def compare_predicting(name: str, folder: Path) -> None:
    queries = flatten(load_split(name).query)[0][::4]
    header(f"Predicting with the model of {name}", "Recipe (s)", "manyway (s)", "Ratio")

    def show(case: str, usual: float, ours: float) -> None:
        row(case, f"{usual:.3f}", f"{ours:.3f}", f"{usual / ours:.1f}x")

    cases = {
        "64 12-megapixel JPEGs": (phone_photos(queries[:64], folder), 1),
        "One picture, from process start": (queries[:1], 3),
    }
    for case, (paths, repeats) in cases.items():
        commands = [
            [*RECIPE, folder / name, table(folder / "query.tsv", paths)],
            [*MANYWAY, "predict", folder / f"{name}-default.mw", *paths],
        ]
        show(
            case,
            *np.median([[timed(*c)[0] for c in commands] for _ in range(repeats)], 0),
        )

    def latency(answer) -> float:
        return np.median(
            [timeit(partial(answer, [p]), number=1) for p in queries[20:60]]
        )

    usual = recipe.usual_loop()
    for form in ("196", "224", "224:int8"):
        model = manyway.Classifier(learners=f"{DINOV2}@{form}")
        model.fit(queries[:20], np.arange(20) // 2)
        case = f"One picture, warm, on DINOv2-S@{form} alone"
        show(case, latency(usual), latency(model.predict))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, os.environ["MANYWAY_CACHE"] = Path(scratch), f"{scratch}/cache"
        few = table(
            folder / "few.tsv",
            *flatten(
                load_split("cars").cut(1, [*load_split("cars").support][:2]).support
            ),
        )
        first, again = (timed(*MANYWAY, "fit", few, "-o", folder / n)[0] for n in "ab")
        print(f"The first run's conversion: {first - again:.1f} s")
        print(f"--help: {min(timed(*MANYWAY, '--help')[0] for _ in range(5)):.2f} s")
        # Every other graph that a preset or its race may want.
        others = [f"{DINOV2}@{each}" for each in ("98", "98:8", "112")]
        others.append(f"{MOBILENET}@112")
        manyway.Embedder(others).fit_transform(recipe.listed(few)[0])
        timed(*MANYWAY, "fit", few, "--preset=fast", "-o", folder / "c")
        compare_sets(options, folder)
        compare_predicting(options.sets[0], folder)


if __name__ == "__main__":
    main()
