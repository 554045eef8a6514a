"""Fitting and calibrating the head: at first, and again from stored features."""

from dataclasses import replace

import numpy as np

from manyway.arrays import blocks
from manyway.fitting.methods import Method, method_of
from manyway.fitting.shelved import task_of
from manyway.heads.calibration import FEWEST_HELD_OUT, Fitted, HeldOut, calibrate
from manyway.heads.cascade import with_shortcut
from manyway.heads.likeness import Likeness, merge_bursts
from manyway.heads.state import ScoringState
from manyway.heads.task import ENOUGH_HELD_OUT, Task
from manyway.store.contents import Contents, Findings

# The share of the pictures that may change before the head is fitted again.
STALE_SHARE = 0.1


def settle(
    method: Method, task: Task, seed: int | None, field: Task | None = None
) -> tuple[ScoringState, Findings]:
    """``field`` has pictures of some of the task's classes, to calibrate by."""
    distinct = without_bursts(task)
    fitted = method.head(task, distinct, seed)
    if field is not None:
        fitted = Fitted(fitted.state, _tried_on(field, fitted.state))
    first, fitted = fitted.first_stage, calibrate(fitted, distinct)
    findings = Findings(
        fitted_pictures=len(task.labels),
        remark=fitted.state.remark,
        near_duplicates=len(task.labels) - len(distinct.labels),
    )
    if held_out := fitted.held_out:
        findings = replace(
            findings,
            held_out_pictures=len(held_out.labels),
            held_out_accuracy=held_out.accuracy,
            strangers_caught=held_out.strangers_caught(fitted.state),
            from_field=field is not None,
        )
    return with_shortcut(fitted, first, distinct) if first else fitted.state, findings


def refitted(contents: Contents) -> Contents:
    """Choose again among the stored views."""
    classes, stored = contents.enrolled, (contents.shelf, contents.learners)
    support = [each.pictures for each in classes]
    task = task_of(support, *stored, [each.place for each in classes])
    recipe = contents.recipe
    task = replace(task, taught=recipe.was_taught([p for e in support for p in e]))
    # One that has since been enrolled would be too easy.
    enrolled, taught = contents.support_digests, set(recipe.taught)
    field = task_of(
        [
            [p for p in each.field if not (p.digest in enrolled or p.id in taught)]
            for each in classes
        ],
        *stored,
    )
    enough = len(field.labels) >= FEWEST_HELD_OUT
    state, findings = settle(
        method_of(contents), task, recipe.seed, field if enough else None
    )
    return replace(contents, state=state, findings=findings)


def is_stale(contents: Contents) -> bool:
    findings = contents.findings
    return findings.changed_pictures > STALE_SHARE * findings.fitted_pictures


def refreshed(contents: Contents) -> Contents:
    return refitted(contents) if is_stale(contents) else contents


def without_bursts(task: Task) -> Task:
    if task.counts.max() == 1:
        return task
    return merge_bursts(task, Likeness.of(task).bursts())


def _tried_on(field: Task, state: ScoringState) -> HeldOut:
    sample = np.random.default_rng(0).permutation(len(field.labels))[:ENOUGH_HELD_OUT]
    trials = []
    for block in blocks(len(sample), 256):
        read = field.reader(sample[block])
        root = HeldOut.of(state, state.parts(read), field.labels[sample[block]])
        trials.append(replace(root, logits=state.refine(root.logits, read)))
    return HeldOut.join(trials)
