"""One picture a class: the six sets, then Lake's 20 Omniglot runs."""

import argparse
import zipfile

import numpy as np
from common import DATA, SETS, header, load_split, row, with_interval

from manyway import Classifier

METHODS = ("simpleshot", "adaptive")


def lake_runs():
    """Each run's support pictures and labels, and its queries and their labels."""
    with zipfile.ZipFile(DATA / "omniglot" / "all_runs.zip") as archive:
        keys = [
            name for name in archive.namelist() if name.endswith("/class_labels.txt")
        ]
        for key in sorted(keys):
            root = "".join(f"{part}/" for part in key.split("/")[:-2])
            names = archive.read(key).decode().split()
            tests, truth = names[::2], names[1::2]
            labels = sorted(truth)
            support, queries = (
                [archive.read(root + name) for name in each] for each in (labels, tests)
            )
            yield (support, labels), (queries, truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*SETS, "lake"])
    parser.add_argument("--seed", type=int, default=0, help="0 is each set as given")
    options = parser.parse_args()

    header("Set", "SimpleShot", "manyway", "Gain")
    table = []
    for name in [name for name in options.sets if name != "lake"]:
        split = load_split(name, options.seed).cut(shots=1)
        plain, ours = (split.right(Classifier(method)) * 1.0 for method in METHODS)
        table.append((plain.mean(), ours.mean()))
        row(name, *table[-1], with_interval(ours - plain))
    if table:
        means = np.mean(table, axis=0)
        row("Mean", *means, with_interval(np.diff(means)))
    if "lake" in options.sets:
        plain, ours = np.transpose(
            [
                [Classifier(method).fit(*support).score(*queries) for method in METHODS]
                for support, queries in lake_runs()
            ]
        )
        row(
            f"Lake's {len(ours)} runs",
            plain.mean(),
            ours.mean(),
            with_interval(ours - plain),
        )


if __name__ == "__main__":
    main()
