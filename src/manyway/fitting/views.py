"""A pool of learners as the views that heads choose among."""

from collections.abc import Sequence

from manyway.heads.source import View
from manyway.learners.spec import Learner

# ``View.prior`` for the pool's first learner, and for the others.
_LEADER = {
    "final": (1, 1, 1, 0.3),
    "centre": (0, 1, 1, 1),
    "layout": (0, 0, 0, 0.5),
}
_FOLLOWER = {
    "final": (0, 0.2, 0.3, 0.3),
    "centre": (0, 0.3, 0.5, 0.5),
    "layout": (0, 0, 0, 1),
}


def views_of(learners: Sequence[Learner]) -> list[View]:
    views = []
    for learner in learners:
        spec, spans, start = learner.spec, {}, 0
        for part, width in spec.parts:
            spans[part], start = (start, start + width), start + width
        priors = _LEADER if learner is learners[0] else _FOLLOWER
        views += [
            View(
                learner=spec.name,
                name=name,
                parts=tuple(spans[part] for part in parts),
                cost=spec.cost,
                prior=priors.get(name, (0, 0, 0, 0)),
            )
            for name, parts in spec.views
        ]
    return views
