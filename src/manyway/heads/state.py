"""The scoring state that every head returns, and that prediction alone reads."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from manyway.arrays import Floats, Ints, softmax, unit
from manyway.heads.source import View

# A branch less likely than this keeps the root's ranking of its classes.
ROUTING_FLOOR = 1e-3


@dataclass(frozen=True, kw_only=True)
class Projection:
    """Centre, then scale by ``1 + stretch`` along the orthonormal ``basis``."""

    centre: Floats  # (width,)
    basis: Floats  # (width, rank)
    stretch: Floats  # (rank,)

    @classmethod
    def centring(cls, centre: Floats) -> "Projection":
        basis = np.zeros((len(centre), 0), np.float32)
        return cls(centre=centre, basis=basis, stretch=basis[0])

    def apply(self, features: Floats) -> Floats:
        """(n, width) to unit rows of the same shape."""
        centred = features - self.centre
        centred += (centred @ self.basis * self.stretch) @ self.basis.T
        return unit(centred)


@dataclass(frozen=True, kw_only=True)
class Term:
    """One view's share of the logits: ``weight * projection(x) @ means.T``."""

    view: View
    projection: Projection
    means: Floats  # (classes, width)
    weight: float = 1.0
    balanced: bool = True
    shrinkage: float = 1.0  # Already in the projection; kept to be reported.

    def scores(self, taken: Floats) -> Floats:
        """Unweighted scores of the view's columns, which it may overwrite."""
        features = self.view.balance(taken) if self.balanced else taken
        return self.projection.apply(features) @ self.means.T


@dataclass(frozen=True, kw_only=True)
class Branch:
    """A closer look at some classes. It only moves probability among them."""

    classes: Ints
    terms: tuple[Term, ...]
    root_weight: float


@dataclass(frozen=True, kw_only=True)
class ScoringState:
    """Root logits are ``gain * sum(terms) + bias``; branches then refine them."""

    terms: tuple[Term, ...]
    gain: Floats  # (classes,)
    bias: Floats  # (classes,)
    branches: tuple[Branch, ...] = ()
    temperature: float = 1.0
    # A picture whose best root logit is below this is of no enrolled class.
    threshold: float = 0.0

    @classmethod
    def plain(cls, terms: Sequence[Term]) -> "ScoringState":
        """These terms, with no gain, bias or branch."""
        ones = np.ones(len(terms[0].means), np.float32)
        return cls(terms=tuple(terms), gain=ones, bias=0 * ones)

    def all_terms(self) -> Iterator[Term]:
        yield from self.terms
        for branch in self.branches:
            yield from branch.terms

    @property
    def learners(self) -> set[str]:
        """The learners that scoring needs; any other is silenced."""
        return {term.view.learner for term in self.all_terms()}

    def root_logits(self, read: Callable[[View], Floats]) -> Floats:
        return self.gain * _sum(self.terms, read) + self.bias

    def score(self, features: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """Probabilities (n, classes) and familiarity (n,), from features by learner."""
        root = self.root_logits(_reader(features, slice(None)))
        logits = root.copy()
        routing = softmax(root) if self.branches else root
        for branch in self.branches:
            likely = routing[:, branch.classes].sum(axis=1) > ROUTING_FLOOR
            if len(rows := np.flatnonzero(likely)):
                cell = np.ix_(rows, branch.classes)
                local = _sum(branch.terms, _reader(features, rows))
                local *= self.gain[branch.classes]
                logits[cell] = share_out(root[cell], branch.root_weight, local)
        return softmax(logits.astype(np.float64) / self.temperature), root.max(axis=1)


def as_stored(means: Floats) -> Floats:
    """Round class means as the model file does, so that saving changes no answer."""
    return means.astype(np.float16).astype(np.float32)


def share_out(root: Floats, root_weight: float, local: Floats) -> Floats:
    """A branch's logits, shifted so that together they weigh what the root gave."""
    refined = root_weight * root + local
    return refined + _log_total(root) - _log_total(refined)


def _log_total(logits: Floats) -> Floats:
    peak = logits.max(axis=1, keepdims=True)
    return peak + np.log(np.exp(logits - peak).sum(axis=1, keepdims=True))


def _reader(
    features: Mapping[str, Floats], rows: Ints | slice
) -> Callable[[View], Floats]:
    return lambda view: view.take(features[view.learner], rows)


def _sum(terms: Sequence[Term], read: Callable[[View], Floats]) -> Floats:
    total: Floats = np.zeros((), np.float32)
    for term in terms:
        total = total + np.float32(term.weight) * term.scores(read(term.view))
    return total
