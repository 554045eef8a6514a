"""Whitening by the shrunk within-class covariance.

One eigendecomposition serves every shrinkage and every fold: holding pictures out
takes a low-rank piece off the scatter, which Woodbury's identity handles exactly.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from manyway.arrays import Bools, Floats, Ints, blocks, group_sums, lengths
from manyway.heads.source import View
from manyway.heads.state import Projection, Term, as_stored
from manyway.heads.task import Task

# float32 cannot tell variances further apart than this.
_CONDITION = 1e-4
# Unit vectors that differ by less are copies of one picture.
_NO_SCATTER = 1e-8
# Directions with less scatter are left out, so the ridge must outweigh them.
_LEAST_RIDGE = 10 * _NO_SCATTER


@dataclass(frozen=True)
class Metric:
    """One view's class means, and the scatter of pictures about them."""

    view: View
    means: Floats  # (classes, width)
    basis: Floats  # (width, rank): the scatter's eigenvectors
    spread: Floats  # (rank,): its eigenvalues, rising

    def term(
        self, shrinkage: float, weight: float = 1.0, rank: int | None = None
    ) -> Term:
        """Cosine to the class means under this metric.

        With a ``rank``, all but that many directions share one scale.
        """
        scales, strength = self._scales(shrinkage, float(self.spread.sum()))
        basis = self.basis
        if rank is not None and rank < len(scales):
            rest = self.spread[:-rank].sum() / (self.view.width - rank)
            scales = scales[-rank:] * (1 + strength * rest) ** 0.5
            basis = np.ascontiguousarray(basis[:, -rank:])
        projection = Projection(centre=self._centre, basis=basis, stretch=scales - 1)
        means = np.empty_like(self.means)
        for block in blocks(len(means)):
            means[block] = as_stored(projection.apply(self.means[block]))
        return Term(
            view=self.view,
            projection=projection,
            means=means,
            weight=weight,
            shrinkage=shrinkage,
        )

    def held_out(
        self, task: Task, fold: Ints, classes: Ints, shrinkages: Iterable[float]
    ) -> Iterator[Floats]:
        """Cosines of a fold's pictures, as if means and metric had never seen them.

        Yields one array of shape (len(fold), len(classes)) a shrinkage. ``classes``
        is sorted and holds those of the fold.
        """
        labels = task.labels[fold]
        everyone = len(classes) == task.classes
        means = (
            self._all_rotated.copy() if everyone else self._rotate(self.means[classes])
        )
        pictures = self._rotate(task.read(self.view, fold))
        residuals = pictures - means[np.searchsorted(classes, labels)]
        held, groups = np.unique(labels, return_inverse=True)
        left = task.without(fold)[held]
        shifts = group_sums(residuals, groups, len(held)) / -left[:, None].astype("f")
        means[np.searchsorted(classes, held)] += shifts
        drift = shifts.sum(axis=0) / task.classes
        means -= drift
        pictures -= drift
        removed = scatter_rows(residuals, groups, left)
        trace = self.spread.sum() - np.square(removed).sum()
        scales = np.ones(pictures.shape[1], np.float32)
        for shrinkage in shrinkages:
            scales[: len(self.spread)], strength = self._scales(shrinkage, trace)
            lost = removed * (scales * strength**0.5)
            yield _cosines_without(pictures * scales, means * scales, lost)

    def _scales(self, shrinkage: float, trace: float) -> tuple[Floats, float]:
        """The metric is ``I + strength * scatter``; scales are its inverse root."""
        largest = float(self.spread.max(initial=0))
        strength = 0.0
        if trace > max(_NO_SCATTER, _CONDITION * largest):
            ridge = shrinkage * float(trace) / self.view.width
            strength = (1 - shrinkage) / max(ridge, _CONDITION * largest, _LEAST_RIDGE)
        return (1 + strength * self.spread) ** -0.5, strength

    def _rotate(self, rows: Floats) -> Floats:
        return (rows - self._centre) @ self._frame

    @cached_property
    def _centre(self) -> Floats:
        return self.means.mean(axis=0)

    @cached_property
    def _all_rotated(self) -> Floats:
        return self._rotate(self.means)

    @cached_property
    def _frame(self) -> Floats:
        """The basis, then the other directions in which support pictures differ."""
        if self.basis.shape[1] == self.view.width:
            return self.basis
        outside = self.means - self._centre
        outside -= outside @ self.basis @ self.basis.T
        return np.hstack([self.basis, decompose([outside], *outside.shape)[0]])


def measure(task: Task, view: View) -> Metric:
    """Fit a view's metric, reading the features in blocks."""
    means = task.class_means(lambda block: task.read(view, block))
    if len(task.labels) - task.classes < view.width:
        # One picture a class is implied by the others and their mean.
        others = np.delete(np.arange(len(task.labels)), task.firsts)
        labels = task.labels[others]
        residuals = task.read(view, others) - means[labels]
        rows = scatter_rows(residuals, labels, np.ones(task.classes, int))
        return Metric(view, means, *decompose([rows], len(rows), view.width))
    deviations = (
        task.read(view, block) - means[task.labels[block]]
        for block in blocks(len(task.labels), 4096)
    )
    return Metric(view, means, *decompose(deviations, len(task.labels), view.width))


def decompose(
    chunks: Iterable[Floats], count: int, width: int
) -> tuple[Floats, Floats]:
    """Eigenvectors and eigenvalues of the scatter of ``count`` rows, in chunks."""
    if count >= width:
        scatter = np.zeros((width, width), np.float32)
        for rows in chunks:
            scatter += rows.T @ rows
        spread, basis = linalg.eigh(scatter, driver="evd", overwrite_a=True)
        real = _is_real(spread)
        return np.ascontiguousarray(basis[:, real]), spread[real]
    # The Gram form: the same non-zero eigenvalues from a smaller matrix.
    rows = np.concatenate(list(chunks))
    spread, mixes = linalg.eigh(rows @ rows.T, driver="evd")
    real = _is_real(spread)
    return rows.T @ (mixes[:, real] / np.sqrt(spread[real])), spread[real]


def _is_real(spread: Floats) -> Bools:
    """Which eigenvalues are more than rounding."""
    return spread > max(_NO_SCATTER, 2e-6 * float(spread.max(initial=0)))


def scatter_rows(residuals: Floats, groups: Ints, left: Ints) -> Floats:
    """Rows whose scatter is what each class loses when cut to ``left`` pictures.

    That is more than the residuals' own, because the class mean moves too.
    """
    taken = np.maximum(np.bincount(groups, minlength=len(left)), 1)
    share = ((np.sqrt(1 + taken / left) - 1) / taken).astype(np.float32)
    return (
        residuals + (group_sums(residuals, groups, len(left)) * share[:, None])[groups]
    )


def _cosines_without(queries: Floats, targets: Floats, lost: Floats) -> Floats:
    """Cosines under the inverse of ``I - lost.T @ lost``."""
    inner = np.eye(len(lost), dtype=np.float32) - lost @ lost.T
    factor = linalg.cholesky(inner, lower=True, check_finite=False)
    extra = linalg.solve_triangular(factor, lost, lower=True, check_finite=False).T
    queries, targets = (np.hstack([each, each @ extra]) for each in (queries, targets))
    return queries @ targets.T / lengths(queries)[:, None] / lengths(targets)
