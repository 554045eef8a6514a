"""Whether the exported graph, run by the manual's example, answers as predict does."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import PHOTO_SETS, ROOT, flatten, header, load_split, row

import manyway
from manyway.export.writing import export_onnx

TASKS = {"grocery": ["grocery"], "cars": ["cars"], "Five photo sets": PHOTO_SETS}


def run_example(graph: Path, paths: list[Path]) -> list[list]:
    page = (ROOT / "docs" / "export.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.S)
    lines = subprocess.check_output([sys.executable, "-c", example, graph, *paths])
    return [json.loads(line) for line in lines.splitlines()]


def compare(task: str, count: int, graph: Path) -> None:
    support, queries = {}, []
    for name in TASKS[task]:
        split = load_split(name)
        support |= {f"{name}/{label}": each for label, each in split.support.items()}
        queries += flatten(split.query)[0]
    queries = list(np.random.default_rng(0).permutation(queries)[:count])
    model = manyway.Classifier().fit(*flatten(support))
    export_onnx(model, graph)
    pairs = list(zip(run_example(graph, queries), model.identify(queries), strict=True))
    contents = model.model_.contents
    row(
        task,
        len(contents.classes),
        len(contents.kept),
        len(contents.state.branches),
        f"{graph.stat().st_size / 1e6:.0f} MB",
        np.mean([label == ours.label for (label, _, _), ours in pairs]),
        np.mean([known == ours.known for (_, _, known), ours in pairs]),
        f"{max(abs(chance - ours.probability) for (_, chance, _), ours in pairs):.4f}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=300)
    count = parser.parse_args().queries
    header(
        *("Task", "Classes", "Learners", "Branches", "File"),
        *("Same label (%)", "Same `known` (%)", "Largest change in its probability"),
    )
    with tempfile.TemporaryDirectory() as folder:
        for task in TASKS:
            compare(task, count, Path(folder, "model.onnx"))


if __name__ == "__main__":
    main()
