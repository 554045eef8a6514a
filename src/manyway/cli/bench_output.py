"""What ``bench`` prints, and writes to its folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from manyway.cli.text import print_table
from manyway.files import replacing


def print_figures(figures: Mapping[str, Any]) -> None:
    rows = figures["results"]
    if len(figures["means"]) < len(rows):
        rows = [*rows, *({"domain": "Mean"} | each for each in figures["means"])]
    table = [
        {
            "Domain": row["domain"],
            "Ways": row.get("ways"),
            "Shots": row.get("shots"),
            "Pool": row["pool"],
            "Method": row["method"],
            "Rate": row.get("rate"),
            "Episodes": row["episodes"],
            "Accuracy": _points(row["accuracy"], ""),
            "From first": _points(row["difference"], "+"),
            "FKT": _points(row["fkt"], "+"),
            "Seconds each": f"{row['seconds']:.3f}",
        }
        for row in rows
    ]
    print_table(table)
    for name, ratio in figures.get("novelness", {}).items():
        print(f"Novelness ratio of {name}: {ratio:.3g}")


def _points(figure: Mapping[str, float] | None, sign: str) -> str | None:
    if figure is None:
        return None
    interval = (
        "" if figure["interval"] is None else f" ± {100 * figure['interval']:.2f}"
    )
    return f"{100 * figure['mean']:{sign}.2f}{interval}"


def write_figures(figures: Mapping[str, Any], folder: Path) -> None:
    from manyway.report.curves import write_choices, write_curves

    with replacing(folder / "results.json") as draft:
        draft.write_text(json.dumps(figures, indent=2))
    rows = figures["results"]
    choosing = [r for r in rows if r["method"].partition(":")[0] in {"as3", "adaptive"}]
    for name, write, own in [
        ("accuracy.png", write_curves, [row for row in rows if row["ways"]]),
        ("learners.png", write_choices, choosing),
    ]:
        if own:
            write(own, folder / name)
        else:
            (folder / name).unlink(missing_ok=True)
