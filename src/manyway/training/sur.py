"""SUR: a weight for each learner, by gradient descent on the support."""

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from manyway.arrays import Floats
from manyway.heads.ensemble import blended_state, leading_views, unit_means
from manyway.heads.prototypes import SCALE
from manyway.heads.state import ScoringState
from manyway.heads.task import Task

# Cosines of every picture to every class are held, up to this many a learner.
_MOST_COSINES = 2**24


def sur_state(task: Task, steps: int) -> ScoringState:
    weights = sur_weights(task, steps)
    return blended_state(leading_views(task), np.diag(weights), task)


def sur_weights(task: Task, steps: int) -> Floats:
    views = leading_views(task)
    means = unit_means(views, task)
    sample = slice(None, None, -(-len(task.labels) * task.classes // _MOST_COSINES))
    # The weights only rescale each learner's products, so those are taken once.
    products = np.stack(
        [
            task.read(view, sample) @ own[:, : view.width].T
            for view, own in zip(views, means, strict=True)
        ]
    )
    dots, norms = map(torch.from_numpy, (products, np.square(means).sum(axis=2)))
    labels = torch.from_numpy(task.labels[sample].astype(np.int64))
    logits = torch.zeros(len(views), requires_grad=True)
    optimiser = torch.optim.Adadelta([logits], lr=3000 / task.classes)
    for _ in range(steps):
        optimiser.zero_grad()
        squares = logits.sigmoid().square()
        scale = SCALE * (squares.sum() * (squares @ norms)).clamp_min(1e-24).rsqrt()
        cross_entropy(torch.tensordot(squares, dots, 1) * scale, labels).backward()
        optimiser.step()
    return logits.detach().sigmoid().numpy()
