"""Accuracy against the number of ways, on episodes that both methods share."""

import argparse
from pathlib import Path

import numpy as np
from common import SETS, header, load_split, row, with_interval
from matplotlib.figure import Figure

from manyway import Classifier

# Episodes at each number of ways. They draw on a bounded pool of each set's classes,
# so that their pictures are embedded once.
EPISODES = {5: 30, 20: 15, 80: 3}
POOL = 120
METHODS = {"simpleshot": "SimpleShot", "adaptive": "manyway"}


def run_set(name: str, shots: int) -> dict[int, np.ndarray]:
    """For each number of ways, accuracies of shape (episodes, methods)."""
    split, random = load_split(name).cut(shots), np.random.default_rng(1)
    pool = random.permutation(list(split.support))[:POOL]
    tasks = {
        ways: [
            split.cut(classes=random.permutation(pool)[:ways].tolist())
            for _ in range(count)
        ]
        for ways, count in EPISODES.items()
    }
    tasks[len(split.support)] = [split]
    return {
        ways: np.array(
            [
                [task.right(Classifier(method)).mean() for method in METHODS]
                for task in each
            ]
        )
        for ways, each in tasks.items()
    }


def plot(results, path: Path) -> None:
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    for panel, name in zip(panels.flat, SETS, strict=True):
        for shots, dashes in [(5, "-"), (1, "--")]:
            curve = results[name, shots]
            means = np.array([100 * each.mean(axis=0) for each in curve.values()])
            for column, colour in [(1, "#0b6bcb"), (0, "#8a8a8a")]:
                label = f"{list(METHODS.values())[column]}, {shots}-shot"
                panel.plot(
                    list(curve),
                    means[:, column],
                    f"{dashes}o",
                    c=colour,
                    ms=3,
                    label=label,
                )
        panel.set(title=name, xscale="log", ylim=(15, 102))
        panel.set_xticks([5, 20, 80, 320, 1280], ["5", "20", "80", "320", "1,280"])
        panel.minorticks_off()
        panel.grid(alpha=0.25)
    panels[0, 2].legend(loc="lower left")
    figure.supxlabel("Ways (classes in the task)")
    figure.supylabel("Accuracy (%)")
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, help="where to write the picture")
    options = parser.parse_args()

    header(
        "Gain over SimpleShot", *(f"{w}-way {k}-shot" for k in (1, 5) for w in (5, 20))
    )
    results, table = {}, []
    for name in SETS:
        results |= {(name, shots): run_set(name, shots) for shots in (1, 5)}
        gains = [np.diff(results[name, k][w]).ravel() for k in (1, 5) for w in (5, 20)]
        table.append(gains)
        row(name, *map(with_interval, gains))
    row(
        "Mean",
        *(with_interval(np.mean(each, axis=0)) for each in zip(*table, strict=True)),
    )
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
