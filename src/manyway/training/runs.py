"""Training from labelled pictures to a learner's folder, which it resumes from."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

import numpy as np

from manyway.arrays import Ints
from manyway.episodes import large_enough, members_of
from manyway.errors import ManywayError, some_of
from manyway.files import fingerprint, replacing
from manyway.images.labelled import Labelled
from manyway.learners.building import CONFIG_FILE, untrained
from manyway.learners.hub import WEIGHTS_FILE
from manyway.learners.spec import Learner
from manyway.training.checkpoint import Checkpoint
from manyway.training.domains import picture_encoder, train_domain
from manyway.training.hardware import Hardware
from manyway.training.loop import History
from manyway.training.meta import meta_train
from manyway.training.pixels import Pixels
from manyway.training.settings import DomainTraining, MetaTraining
from manyway.training.trainee import Trainee
from manyway.workers import ALONE, Workers

DOMAIN_ARCHITECTURE = "resnet18"
_CHECKPOINT, _RECORD = "checkpoint.pt", "training.json"


def run_meta(
    learner: Learner,
    base: Labelled,
    validation: Labelled | None,
    settings: MetaTraining,
    folder: Path,
    workers: Workers = ALONE,
    engine: str = "auto",
) -> History:
    """Without ``validation``, a tenth of the base classes are held out to serve."""
    if validation and (both := sorted(set(base.labels) & set(validation.labels))):
        raise ManywayError(
            f"these classes are in both the base and the validation: {some_of(both)}."
        )
    extra = validation or Labelled()
    paths, labels = base.paths + extra.paths, base.labels + extra.labels
    hardware = Hardware.choose(engine, settings.precision, learner.spec.half_precision)

    def work(checkpoint: Checkpoint) -> tuple[Trainee, History]:
        trainee = Trainee(learner, hardware)
        pixels = Pixels(paths, learner.spec.size, hardware)
        members = _readable_classes(pixels, labels, workers)
        if validation:
            held = np.flatnonzero([rows[0] >= len(base.paths) for rows in members])
        else:
            eligible = large_enough(members, settings.shots + settings.queries)
            order = np.random.default_rng(settings.seed).permutation(eligible)
            held = order[: max(5, len(eligible) // 10)]
        taught = np.delete(np.arange(len(members)), held)
        training, trying = ([members[at] for at in each] for each in (taught, held))
        return trainee, meta_train(
            trainee, pixels, training, trying, settings, workers, checkpoint
        )

    run = fingerprint(paths, labels, len(base.paths), learner.key, settings)
    return _resumed(folder, run, work, workers)


def run_domains(
    domains: Mapping[str, Labelled],
    settings: DomainTraining,
    folder: Path,
    size: int,
    workers: Workers = ALONE,
    engine: str = "auto",
) -> Iterator[tuple[str, History]]:
    """Train each domain's learner in a folder of its own, below ``folder``."""
    for name, found in domains.items():
        if len(set(found.labels)) < 2:
            raise ManywayError(f"the domain {name!r} needs two classes or more.")
    present = [each.parent.name for each in folder.glob(f"*/{CONFIG_FILE}")]
    if strays := sorted(present - domains.keys()):
        raise ManywayError(
            f"{folder}: holds other learners ({some_of(strays)}). Name a new folder."
        )
    hardware = Hardware.choose(engine, settings.precision)
    for name, found in domains.items():

        def work(
            checkpoint: Checkpoint, name: str = name, found: Labelled = found
        ) -> tuple[Trainee, History]:
            learner = untrained(DOMAIN_ARCHITECTURE, size, settings.seed)
            trainee, pixels = (
                Trainee(learner, hardware),
                Pixels(found.paths, size, hardware),
            )
            return trainee, train_domain(
                trainee.trained,
                picture_encoder(trainee, pixels),
                _readable_classes(pixels, found.labels, workers),
                settings,
                workers,
                checkpoint,
                name,
            )

        run = fingerprint(found.paths, found.labels, size, settings)
        yield name, _resumed(folder / name, run, work, workers)


def _readable_classes(
    pixels: Pixels, labels: list[str], workers: Workers
) -> list[Ints]:
    rows = np.flatnonzero(pixels.readable(workers))
    if not len(rows):
        raise ManywayError("no picture could be read.")
    indices = np.unique(np.array(labels)[rows], return_inverse=True)[1]
    return [rows[each] for each in members_of(indices)]


def _resumed(
    folder: Path,
    run: str,
    work: Callable[[Checkpoint], tuple[Trainee, History]],
    workers: Workers,
) -> History:
    """Go on from whatever ``folder`` has of this run. The leader alone touches it."""
    run = workers.from_leader(lambda: run)
    if finished := workers.from_leader(lambda: _finished(folder, run)):
        return finished
    checkpoint = Checkpoint(folder / _CHECKPOINT, run)
    trainee, history = work(checkpoint)
    if workers.leads:
        record = json.dumps({"run": run, **asdict(history)}).encode()
        assets = trainee.as_learner().assets
        # The record comes last: it says that the others are whole.
        for name, content in [*sorted(assets.items(), reverse=True), (_RECORD, record)]:
            with replacing(folder / name) as draft:
                draft.write_bytes(content)
        checkpoint.path.unlink()
    return history


def _finished(folder: Path, run: str) -> History | None:
    folder.mkdir(parents=True, exist_ok=True)
    taken = any((folder / name).exists() for name in (CONFIG_FILE, WEIGHTS_FILE))
    if not taken or (folder / _CHECKPOINT).exists():
        return None
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        if record.pop("run") == run:
            return History(**record)
    except OSError, ValueError, KeyError:
        pass
    raise ManywayError(f"{folder}: already holds another learner. Name a new folder.")
