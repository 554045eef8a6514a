"""Silence before paying: on a large task, try the learners on a sample first."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from manyway.arrays import Ints
from manyway.errors import LearnerError
from manyway.fitting.enrolment import Enrolment
from manyway.fitting.settling import without_bursts
from manyway.heads.selection import Contest, choose
from manyway.heads.task import Task, draw_folds
from manyway.images.pictures import Source
from manyway.learners.extractor import Extractor
from manyway.learners.pool import Backbone, resolve_all
from manyway.learners.spec import Learner

LARGE_TASK = 2500
SAMPLE_RANGE = (750, 1500)
# With thumbnails and class means, this keeps 75,000 pictures under 1.5 GB.
FEATURE_BYTES = 0.9e9
_SAMPLE_SHOTS = 5


def race(
    sources: Sequence[Source],
    labels: Ints,
    backbones: Sequence[Backbone],
    extractor: Extractor,
    seed: int | None,
    price: float,
) -> tuple[list[Learner], list[str]]:
    """The learners worth running on every picture, and the names of the others."""
    random = np.random.default_rng(seed)
    sample = _draw_sample(labels, random)
    if len(sources) < LARGE_TASK or len(sample) < SAMPLE_RANGE[0] // 2:
        return resolve_all(backbones), []
    field = resolve_all([each for one in backbones for each in _variants(one)])
    if len(field) == 1:
        return field, []
    enrolment = Enrolment([sources[row] for row in sample], field, extractor, "Racing")
    rows = enrolment.usable(labels[sample])
    task = Task(enrolment, np.arange(len(sample)), labels[sample]).subset(rows)
    if task.classes < 2:
        return resolve_all(backbones), []
    task = without_bursts(task)
    if not (folds := draw_folds(task, random)):
        return resolve_all(backbones), []
    # The more pictures wait, the more a learner's time is worth.
    price *= (len(sources) / LARGE_TASK) ** 0.5
    contest = Contest.draw(task, folds, random)
    weights: dict[str, float] = defaultdict(float)
    for choice in choose(contest, np.zeros(len(enrolment.views)), price):
        weights[choice.metric.view.learner] += choice.weight
    survivors = [each for each in field if each.spec.name in weights]
    while len(survivors) > 1 and _stored_bytes(survivors, len(sources)) > FEATURE_BYTES:
        survivors.remove(min(survivors, key=lambda each: weights[each.spec.name]))
    extractor.keep_only(survivors)
    return survivors, [each.spec.name for each in field if each not in survivors]


def _draw_sample(labels: Ints, random: np.random.Generator) -> Ints:
    """A few pictures each from random classes that have one to hold out."""
    wanted = int(np.clip(len(labels) // 10, *SAMPLE_RANGE))
    counts = np.bincount(labels)
    eligible = random.permutation(np.flatnonzero(counts > 1))
    shots = max(_SAMPLE_SHOTS, wanted // max(len(eligible), 1))
    sample: list[int] = []
    for label in eligible:
        if len(sample) < wanted:
            own = np.flatnonzero(labels == label)
            sample += random.permutation(own)[:shots].tolist()
    return np.array(sample, np.intp)


def _variants(backbone: Backbone) -> list[Backbone]:
    """The backbone as given, and the other forms of it that held-out pictures judge.

    An open size is also tried halved, and then with a transformer's last third cut off.
    """
    spec, forms = backbone.learner.spec, [backbone]
    if backbone.int8:
        forms.append(replace(backbone, int8=False))
    if backbone.size_is_open and spec.origin != "module":
        with suppress(LearnerError):
            half = replace(backbone, size=spec.size // 2)
            if half.learner.spec != spec:
                forms.append(half)
                if (depth := spec.first_block) and not backbone.depth:
                    forms.append(Backbone(replace(half, depth=depth).learner))
    return forms


def _stored_bytes(learners: Sequence[Learner], pictures: int) -> int:
    return 2 * pictures * sum(learner.spec.width for learner in learners)
