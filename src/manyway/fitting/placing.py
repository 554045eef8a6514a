"""Giving new and changed classes their means, under the metrics already fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from manyway.arrays import Bools, Floats, Ints, blocks
from manyway.fitting.methods import Method, method_of
from manyway.fitting.settling import without_bursts
from manyway.fitting.shelved import task_of
from manyway.heads.state import Branch, ScoringState, Term
from manyway.heads.task import Task
from manyway.store.contents import Contents, Label

# Telling a burst needs some other classes to compare with.
_YARDSTICKS = 48


def state_for(
    new: Contents, old: Contents, renamed: Mapping[Label, Label]
) -> ScoringState:
    """``old``'s state, rearranged for ``new``'s classes."""
    index = {renamed.get(label, label): at for at, label in enumerate(old.classes)}
    origin = np.array([index.get(label, -1) for label in new.classes])
    changed = np.array(
        [
            at < 0
            or (
                old.enrolled[at] is not each
                and old.enrolled[at].digests != each.digests
            )
            for at, each in zip(origin.tolist(), new.enrolled, strict=True)
        ]
    )
    state, method = old.state, method_of(old)
    task = _task_of_changed(new, changed, method) if changed.any() else None
    placed = method.place(state.terms, task) if task else None
    owners = np.where(origin < 0, -1, state.branch_of()[origin])
    if placed and state.branches:
        strangers = origin[changed] < 0
        owners[origin < 0] = _nearest_branches(state, placed.terms)[strangers]

    def rearranged(number: int, branch: Branch) -> Branch:
        members = np.flatnonzero(owners == number)
        own, fresh = np.flatnonzero((owners == number)[changed]), None
        if task and len(own):
            local = task.subset(np.flatnonzero(np.isin(task.labels, own)))
            fresh = method.place(branch.terms, local).terms
        rows = np.searchsorted(branch.classes, origin[members])
        terms = _merged_terms(branch.terms, rows, changed[members], fresh)
        return replace(branch, classes=members, terms=terms)

    branches = [
        rearranged(number, branch)
        for number, branch in enumerate(state.branches)
        if np.sum(owners == number) > 1
    ]
    return replace(
        state,
        terms=_merged_terms(
            state.terms, origin, changed, placed.terms if placed else None
        ),
        gain=_merged(state.gain, origin, changed, placed.gain if placed else None),
        bias=_merged(state.bias, origin, changed, placed.bias if placed else None),
        branches=tuple(branches),
    )


def _task_of_changed(contents: Contents, changed: Bools, method: Method) -> Task:
    classes = [contents.enrolled[at].pictures for at in np.flatnonzero(changed)]
    others = np.random.default_rng(0).permutation(np.flatnonzero(~changed))[
        :_YARDSTICKS
    ]
    yardsticks = [contents.enrolled[at].pictures[:1] for at in others]
    task = task_of(classes + yardsticks, contents.shelf, contents.learners)
    task = without_bursts(task) if method.merges_bursts else task
    return task.subset(np.flatnonzero(task.labels < len(classes)))


def _nearest_branches(state: ScoringState, placed: Sequence[Term]) -> Ints:
    """For each placed class, the branch of the enrolled class most like it."""
    nearest = []
    for block in blocks(len(placed[0].means), 256):
        means = [term.means[block] for term in placed]
        nearest.append(state.resemblance(means).argmax(axis=1))
    return state.branch_of()[np.concatenate(nearest)]


def _merged_terms(
    terms: Sequence[Term], rows: Ints, changed: Bools, fresh: Sequence[Term] | None
) -> tuple[Term, ...]:
    return tuple(
        replace(
            term,
            means=_merged(
                term.means, rows, changed, fresh[at].means if fresh else None
            ),
        )
        for at, term in enumerate(terms)
    )


def _merged(old: Floats, rows: Ints, changed: Bools, fresh: Floats | None) -> Floats:
    """``old[rows]``, with ``fresh`` in the places that have changed."""
    if fresh is None and np.array_equal(rows, np.arange(len(old))):
        return old
    merged = old.take(rows, axis=0, mode="clip")
    if fresh is not None:
        merged[changed] = fresh
    return merged
