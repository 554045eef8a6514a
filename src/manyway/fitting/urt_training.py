"""Training URT on labelled collections."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from manyway.episodes import MetaDataset, members_of
from manyway.errors import ManywayError
from manyway.files import fingerprint, replacing
from manyway.fitting.enrolment import Enrolment
from manyway.heads.task import Task
from manyway.images.labelled import Labelled
from manyway.learners.extractor import Extractor
from manyway.learners.pool import Pool, as_backbones, resolve_all
from manyway.training.checkpoint import Checkpoint
from manyway.training.urt import to_bytes, train_urt


def run_urt(
    domains: Mapping[str, Labelled],
    pool: Pool,
    output: Path,
    episodes: int,
    seed: int,
    extractor: Extractor,
) -> None:
    """Episodes are Meta-Dataset's, from each domain in equal shares."""
    learners = resolve_all(as_backbones(pool))
    paths = [path for found in domains.values() for path in found.paths]
    enrolment = Enrolment(paths, learners, extractor)
    enrolment.report_faults()
    samplers, start = [], 0
    for name, found in domains.items():
        labels = np.unique(found.labels, return_inverse=True)[1]
        classes = [
            np.setdiff1d(start + e, [*enrolment.errors]) for e in members_of(labels)
        ]
        try:
            samplers.append(MetaDataset([each for each in classes if len(each) > 1]))
        except ManywayError as error:
            raise ManywayError(f"{name}: {error}") from error
        start += len(labels)
    if not extractor.workers.leads:
        return
    labelling = [found.labels for found in domains.values()]
    run = fingerprint(paths, labelling, [each.key for each in learners], episodes, seed)
    checkpoint = Checkpoint(output.with_name(f"{output.name}.checkpoint"), run)
    rows = np.arange(len(paths))
    base, device = Task(enrolment, rows, rows), extractor.runtime.device
    network = train_urt(base, samplers, episodes, seed, device, checkpoint)
    with replacing(output) as draft:
        draft.write_bytes(to_bytes(network, learners))
    checkpoint.path.unlink()
