"""The scoring state that every head returns, and that prediction alone reads."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from manyway.arrays import Floats, Ints, lengths, softmax, unit
from manyway.heads.confidence import Confidence, Shortcut, cues
from manyway.heads.source import View

# A branch less likely than this keeps the root's ranking of its classes.
ROUTING_FLOOR = 1e-3

# Gives a new array of some pictures' columns for a view.
Reader = Callable[[View], Floats]


class Weighted(Protocol):
    @property
    def weight(self) -> float: ...


@dataclass(frozen=True, kw_only=True)
class Projection:
    """Centre, then scale by ``1 + stretch`` along the orthonormal ``basis``."""

    centre: Floats  # (width,)
    basis: Floats  # (width, rank)
    stretch: Floats  # (rank,)
    # Whether rows then get length one.
    normalises: bool = True

    @classmethod
    def centring(cls, centre: Floats) -> Projection:
        basis = np.zeros((len(centre), 0), np.float32)
        return cls(centre=centre, basis=basis, stretch=basis[0])

    def apply(self, features: Floats) -> Floats:
        """(n, width) to rows of the same shape."""
        centred = features - self.centre
        centred += (centred @ self.basis * self.stretch) @ self.basis.T
        return unit(centred) if self.normalises else centred


@dataclass(frozen=True, kw_only=True)
class Term:
    """One view's share of the logits: ``weight * projection(x) @ means.T``."""

    view: View
    projection: Projection
    means: Floats  # (classes, width)
    weight: float = 1.0
    balanced: bool = True
    shrinkage: float = 1.0  # Already in the projection; kept to be reported.
    # How much of each term's class mean is in this one's, where a head mixes them.
    blend: tuple[float, ...] = ()

    def prepare(self, taken: Floats) -> Floats:
        """The view's columns, which this and the next two may overwrite."""
        return self.view.balance(taken) if self.balanced else taken

    def project(self, taken: Floats) -> Floats:
        return self.projection.apply(self.prepare(taken))

    def scores(self, taken: Floats) -> Floats:
        """Unweighted."""
        return self.project(taken) @ self.means.T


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
    confidence: Confidence = field(default_factory=Confidence)
    shortcut: Shortcut | None = None
    # What the head wants its user to know of this fit.
    remark: str = ""

    @classmethod
    def plain(cls, terms: Sequence[Term]) -> ScoringState:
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

    def only(self, learner: str) -> ScoringState:
        """What one learner's root terms say alone."""
        terms = tuple(t for t in self.terms if t.view.learner == learner and t.weight)
        return ScoringState(terms=terms, gain=self.gain, bias=self.bias)

    def first_stage(self, shortcut: Shortcut) -> ScoringState:
        own = Confidence(
            temperature=shortcut.temperature, cue_weights=shortcut.cue_weights
        )
        return replace(self.only(shortcut.learner), confidence=own)

    def weight_of(self, learner: str) -> float:
        return sum(term.weight for term in self.terms if term.view.learner == learner)

    def resemblance(
        self, means: Sequence[Floats], classes: list[int] | slice = slice(None)
    ) -> Floats:
        """Weighted cosines to these classes, of other means under each root term."""
        parts = (
            unit(own) @ term.means[classes].T / lengths(term.means[classes])
            for own, term in zip(means, self.terms, strict=True)
        )
        return weighted_sum(self.terms, parts) / sum(t.weight for t in self.terms)

    def branch_of(self) -> Ints:
        """Each class's branch, or -1."""
        owners = np.full(len(self.gain), -1)
        for index, branch in enumerate(self.branches):
            owners[branch.classes] = index
        return owners

    def parts(self, read: Reader) -> list[Floats]:
        """Each root term's unweighted scores."""
        return [term.scores(read(term.view)) for term in self.terms]

    def combine(self, parts: Sequence[Floats]) -> Floats:
        return self.gain * weighted_sum(self.terms, parts) + self.bias

    def root_logits(self, read: Reader) -> Floats:
        return self.combine(self.parts(read))

    def refine(self, root: Floats, read: Reader) -> Floats:
        """The logits once each likely branch has looked closer."""
        logits = root.copy()
        routing = softmax(root) if self.branches else root
        for branch in self.branches:
            likely = routing[:, branch.classes].sum(axis=1) > ROUTING_FLOOR
            if len(rows := np.flatnonzero(likely)):
                cell = np.ix_(rows, branch.classes)
                parts = (term.scores(read(term.view)[rows]) for term in branch.terms)
                local = weighted_sum(branch.terms, parts) * self.gain[branch.classes]
                logits[cell] = share_out(root[cell], branch.root_weight, local)
        return logits

    def familiarity(self, found: Floats) -> Floats:
        """From ``cues``: near 0 for a picture like no class, and at most about 1."""
        weights = self.confidence.cue_weights or [term.weight for term in self.terms]
        return found @ weights / sum(weights)

    def score(self, features: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """Probabilities (n, classes) and familiarity (n,), from features by learner."""

        def read(view: View) -> Floats:
            return view.take(features[view.learner])

        root = self.combine(parts := self.parts(read))
        logits = self.refine(root, read).astype(np.float64)
        familiarity = self.familiarity(cues(parts, self.gain, root))
        probabilities = softmax(logits / self.confidence.temperature)
        if shortcut := self.shortcut:
            chances, own = self.first_stage(shortcut).score(features)
            sure = shortcut.is_sure(chances, own)
            probabilities[sure] = chances[sure]
            familiarity[sure] = shortcut.slope * own[sure] + shortcut.offset
        return probabilities, familiarity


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


def weighted_sum(terms: Iterable[Weighted], parts: Iterable[Floats]) -> Floats:
    total: Floats = np.zeros((), np.float32)
    for term, part in zip(terms, parts, strict=True):
        total = total + np.float32(term.weight) * part
    return total
