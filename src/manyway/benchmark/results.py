"""A benchmark's figures: means, intervals, paired differences and FKT."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from manyway.arrays import Floats
from manyway.benchmark.cells import Cell
from manyway.benchmark.trials import Trial

# The pool trained on every base class, which FKT compares the others with.
ALL_CLASSES = "all"
Row = dict[str, Any]


@dataclass(frozen=True)
class Result:
    cell: Cell
    pool: str
    method: str
    rate: float | None
    trials: Sequence[Trial]

    @property
    def accuracies(self) -> Floats:
        return np.array([trial.accuracy for trial in self.trials])


def estimate(*series: Floats) -> dict[str, float | None]:
    """The mean of each series' mean, and 1.96 of its standard errors."""
    mean, interval = float(np.mean([each.mean() for each in series])), None
    if min(map(len, series)) > 1:
        variance = sum(each.var(ddof=1) / len(each) for each in series)
        interval = float(1.96 * variance**0.5 / len(series))
    return {"mean": mean, "interval": interval}


def tabulate(results: Sequence[Result]) -> dict[str, list[Row]]:
    """A row for each result, and for each pool and method over all of their cells.

    ``difference`` is from the cell's first result, episode by episode.
    """
    firsts: dict[Cell, Result] = {}
    entries: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        firsts.setdefault(result.cell, result)
        entries[result.pool, result.method].append(result)
    whole = {(r.cell, r.method): r for r in results if r.pool == ALL_CLASSES}

    def figures(own: Sequence[Result]) -> Row:
        trials = [trial for result in own for trial in result.trials]
        row = {
            "pool": own[0].pool,
            "method": own[0].method,
            "episodes": len(trials),
            "accuracy": estimate(*(r.accuracies for r in own)),
            "difference": None,
            "fkt": None,
            "seconds": float(np.mean([trial.seconds for trial in trials])),
            "adapting_seconds": float(np.mean([trial.adapting for trial in trials])),
        }
        if firsts[own[0].cell] is not own[0]:
            gaps = (r.accuracies - firsts[r.cell].accuracies for r in own)
            row["difference"] = estimate(*gaps)
        if own[0].pool != ALL_CLASSES and all((r.cell, r.method) in whole for r in own):
            gaps = (whole[r.cell, r.method].accuracies - r.accuracies for r in own)
            row["fkt"] = estimate(*gaps)
        return row

    return {
        "results": [
            _place(each) | figures([each]) | _details(each) for each in results
        ],
        "means": [figures(own) for own in entries.values()],
    }


def _place(result: Result) -> Row:
    cell = result.cell
    shots = cell.shots if cell.ways else None
    return {"domain": cell.domain.name, "ways": cell.ways, "shots": shots}


def _details(result: Result) -> Row:
    trials = result.trials
    kept = Counter(name for trial in trials for name in trial.learners)
    return {
        "rate": result.rate,
        "flat_steps": sum(trial.flat_steps for trial in trials),
        "learners": {name: kept[name] / len(trials) for name in sorted(kept)},
        "accuracies": result.accuracies.tolist(),
    }
