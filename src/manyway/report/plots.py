"""The page's two plots, as SVG."""

from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from manyway.arrays import Bools, Floats
from manyway.fitting.outcomes import BINS

_BLUE, _GREY = "#0b6bcb", "#8a94a0"
_POINTS = 300


def reliability(confidence: Floats, right: Bools) -> bytes:
    counts, sure, correct = (
        np.histogram(confidence, BINS, (0, 1), weights=each)[0]
        for each in (None, confidence, right.astype(float))
    )
    used = counts > 0
    figure, axes = _canvas("Probability given", "Share that were right")
    axes.plot([0, 1], [0, 1], "--", c=_GREY, lw=1)
    points = sure[used] / counts[used], correct[used] / counts[used]
    axes.plot(*points, c=_BLUE, lw=1)
    axes.scatter(*points, 8 + 160 * counts[used] / counts.max(), _BLUE, clip_on=False)
    axes.set_ylim(0, 1.02)
    return _svg(figure)


def accuracy_against_coverage(confidence: Floats, right: Bools) -> bytes:
    answered = np.arange(1, len(right) + 1)
    accuracy = right[np.argsort(-confidence, kind="stable")].cumsum() / answered
    shown = np.unique(np.linspace(0, len(right) - 1, _POINTS).astype(int))
    figure, axes = _canvas("Pictures answered, surest first", "Accuracy on those")
    axes.plot(answered[shown] / len(right), accuracy[shown], c=_BLUE, lw=2)
    lowest = min(np.floor(accuracy[shown].min() * 10) / 10, 0.9)
    axes.set_ylim(lowest, 1 + (1 - lowest) * 0.02)
    return _svg(figure)


def _canvas(across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5, 3.4), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=across, ylabel=up, xlim=(0, 1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure, axes


def _svg(figure: Figure) -> bytes:
    drawn = BytesIO()
    figure.savefig(drawn, format="svg", metadata={"Date": None})
    return drawn.getvalue()
