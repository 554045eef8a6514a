"""A table of shares, drawn as a heat map."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from manyway.arrays import Floats
from manyway.files import replacing

_LONGEST = 40


def write_heat_map(
    shares: Floats, rows: Sequence[str], columns: Sequence[str], title: str, path: Path
) -> None:
    """``shares`` run from 0 to 1; NaN leaves a cell blank. Writes a PNG."""
    size = (4.5 + 0.8 * len(columns), 2.6 + 0.34 * len(rows))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    # Names are the user's text, in which matplotlib must not look for mathematics.
    axes.set_yticks(range(len(rows)), _short(rows), parse_math=False)
    axes.set_xticks(
        range(len(columns)), _short(columns), rotation=30, ha="right", parse_math=False
    )
    figure.suptitle(title, parse_math=False)
    for (row, column), share in np.ndenumerate(shares):
        if not np.isnan(share):
            colour = "white" if share > 0.55 else "black"
            axes.text(column, row, f"{share:.0%}", ha="center", va="center", c=colour)
    with replacing(path) as draft:
        figure.savefig(draft, format="png", dpi=100)


def _short(names: Sequence[str]) -> list[str]:
    return [n if len(n) <= _LONGEST else f"…{n[1 - _LONGEST :]}" for n in names]
