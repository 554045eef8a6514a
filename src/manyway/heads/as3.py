"""AS3: keep the learners that serve the support, and average their cosines."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from manyway.arrays import Floats, Ints, blocks, lengths, unit
from manyway.heads.ensemble import equal_terms, leading_views
from manyway.heads.prototypes import SCALE
from manyway.heads.source import View
from manyway.heads.state import ScoringState, as_stored
from manyway.heads.task import Task
from manyway.selection.price import largest_price
from manyway.selection.transfer import Transfer

FACTOR, PAPER_FACTOR = 0.1, 0.5


def as3_state(
    task: Task, paper: bool = False, factor: float | None = None
) -> ScoringState:
    """``factor`` is alpha, as a share of the price that would leave one learner."""
    views = leading_views(task)
    means = [
        task.class_means(lambda block, v=view: task.reader(block)(v))  # type: ignore[misc]
        for view in views
    ]
    scored = np.flatnonzero(paper | (task.counts[task.labels] > 1))
    kept, remark = tuple(range(len(views))), ""
    if not len(scored):
        remark = "all learners kept: no class has a second picture to judge them by"
    else:
        transfer = Transfer.measure(_logits(task, views, means, scored, paper))
        if not paper:
            total = transfer.losses.mean()
            shares = transfer.losses / total if total else np.ones(len(views))
            transfer = replace(transfer, losses=shares)
        if factor is None:
            factor = PAPER_FACTOR if paper else FACTOR
        if (largest := largest_price(transfer.costs)) or paper:
            kept = transfer.best(factor * largest)
        elif len(views) > 1:
            remark = "all learners kept: they serve every picture alike"
    terms = [
        replace(term, means=as_stored(unit(means[at])))
        for at, term in zip(kept, equal_terms([views[at] for at in kept]), strict=True)
    ]
    return replace(ScoringState.plain(terms), remark=remark)


def _logits(
    task: Task,
    views: Sequence[View],
    means: Sequence[Floats],
    scored: Ints,
    paper: bool,
) -> Iterator[tuple[Floats, Ints]]:
    directions = [unit(each) for each in means]
    for block in blocks(len(scored), 512):
        labels = task.labels[scored[block]]
        counts = task.counts[labels, None].astype(np.float32)
        cosines = np.empty((len(views), len(labels), task.classes), np.float32)
        for at, view in enumerate(views):
            features = task.reader(scored[block])(view)
            np.matmul(features, directions[at].T, out=cosines[at])
            if not paper:
                others = means[at][labels] * counts - features
                own = np.einsum("nd,nd->n", features, others) / lengths(others)
                cosines[at, np.arange(len(labels)), labels] = own
            cosines[at] /= lengths(features)[:, None]
        yield cosines if paper else np.float32(SCALE) * cosines, labels
