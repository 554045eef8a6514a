"""A benchmark's plots: accuracy against ways, and the learners that were kept."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from manyway.files import replacing
from manyway.report.heat_map import write_heat_map

Rows = Sequence[Mapping[str, Any]]
_MARKERS = "osD^v"


def write_curves(rows: Rows, path: Path) -> None:
    """A panel for each domain and number of shots."""
    domains, shots, entries = (
        list(dict.fromkeys(map(key, rows)))
        for key in (lambda r: r["domain"], lambda r: r["shots"], _entry)
    )
    series = defaultdict(list)
    for row in sorted(rows, key=lambda each: each["ways"]):
        series[row["domain"], row["shots"], _entry(row)].append(row)
    size = (2 + 4 * len(shots), 0.6 + 3.2 * len(domains) + 0.12 * len(entries))
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(len(domains), len(shots), squeeze=False)
    drawn = {}
    for (domain, count, entry), own in series.items():
        axes, at = (
            panels[domains.index(domain), shots.index(count)],
            entries.index(entry),
        )
        ways = [row["ways"] for row in own]
        means, intervals = (
            [100 * (row["accuracy"][name] or 0) for row in own]
            for name in ("mean", "interval")
        )
        marker = _MARKERS[at % len(_MARKERS)]
        drawn[entry] = axes.errorbar(
            ways, means, intervals, c=f"C{at}", marker=marker, ms=4, lw=1.2, capsize=2
        )
        axes.set_title(f"{domain}, {count}-shot", parse_math=False)
        axes.set(xscale="log", xlabel="Ways", ylabel="Accuracy (%)")
        axes.set_xticks(ways, [f"{each:,}" for each in ways])
        axes.minorticks_off()
        axes.grid(True, alpha=0.25)
    legend = figure.legend(
        [drawn[each] for each in entries], entries, loc="outside lower center", ncols=2
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    with replacing(path) as draft:
        figure.savefig(draft, format="png", dpi=100)


def write_choices(rows: Rows, path: Path) -> None:
    """How often each learner was kept, by domain."""
    shares = defaultdict(list)
    for row in rows:
        shares[f"{row['domain']}, {_entry(row)}"].append(row["learners"])
    names = sorted({name for row in rows for name in row["learners"]})
    table = [
        [np.mean([kept.get(name, 0) for kept in own]) for name in names]
        for own in shares.values()
    ]
    title = "Episodes in which each learner was kept"
    write_heat_map(np.array(table), list(shares), names, title, path)


def _entry(row: Mapping[str, Any]) -> str:
    return " on ".join(filter(None, [row["method"], row["pool"]]))
