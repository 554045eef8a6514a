"""ProtoNet's meta-training, with each episode's queries shared among workers."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from manyway.arrays import Ints
from manyway.episodes import Episode, FixedWays, large_enough
from manyway.training.checkpoint import Checkpoint
from manyway.training.loop import Course, History, cosine, train
from manyway.training.losses import logits_of, prototypes_of
from manyway.training.pixels import Pixels
from manyway.training.settings import MetaTraining
from manyway.training.trainee import Trainee
from manyway.workers import ALONE, Workers

_FIRST_RATE = 1e-6
_WARM_UP = 0.05
_VALIDATION_CLASSES = 200
_VALIDATION_EPISODES = 100


def meta_train(
    trainee: Trainee,
    pixels: Pixels,
    base: Sequence[Ints],
    validation: Sequence[Ints],
    settings: MetaTraining,
    workers: Workers = ALONE,
    checkpoint: Checkpoint | None = None,
) -> History:
    """``base`` and ``validation`` have each class's rows of ``pixels``."""
    ways = 5 if settings.fix else settings.ways
    sampler = FixedWays(base, ways, settings.shots, settings.queries)
    steps = settings.epochs * settings.episodes
    validator = _Validator(trainee, pixels, validation, settings, workers)
    course = Course(
        steps=steps,
        loss=lambda _, random: shard_loss(
            trainee, pixels, sampler.draw(random), workers, settings.distance
        ),
        rate=lambda step: rate_at(step / steps, settings.rate) * ways / 5,
        validate=validator.accuracy,
        validate_every=settings.episodes,
        patience=settings.patience,
        seed=settings.seed,
    )
    optimiser = torch.optim.SGD(trainee.trained.parameters(), momentum=0.9)
    return train(trainee.trained, optimiser, course, workers, checkpoint)


def rate_at(progress: float, peak: float) -> float:
    if progress < _WARM_UP:
        return float(np.interp(progress, (0, _WARM_UP), (min(_FIRST_RATE, peak), peak)))
    return cosine(peak, (progress - _WARM_UP) / (1 - _WARM_UP))


def shard_loss(
    trainee: Trainee,
    pixels: Pixels,
    episode: Episode,
    workers: Workers = ALONE,
    distance: str = "cosine",
) -> Tensor | None:
    """Algorithm 1: the whole support, and this worker's shard of the queries.

    Dividing by the count of all queries makes the workers' gradients add up to one
    device's.
    """
    truth = episode.truth[workers.shard]
    if not len(truth):
        return None
    rows = np.r_[episode.support, episode.queries[workers.shard]]
    features = trainee.features(pixels, rows)
    logits = _logits(features, episode, distance)
    answers = torch.as_tensor(truth, device=logits.device)
    return cross_entropy(logits, answers, reduction="sum") / len(episode.queries)


def _logits(features: Tensor, episode: Episode, distance: str) -> Tensor:
    """``features`` are of the support, then of queries."""
    count, ways = len(episode.support), len(episode.classes)
    labels = torch.as_tensor(episode.labels, device=features.device)
    prototypes = prototypes_of(features[:count], labels, ways)
    return logits_of(features[count:], prototypes, distance)


class _Validator:
    """Fixed episodes from a bounded pool of pictures, embedded once a check."""

    def __init__(
        self,
        trainee: Trainee,
        pixels: Pixels,
        members: Sequence[Ints],
        settings: MetaTraining,
        workers: Workers,
    ) -> None:
        self._trainee, self._pixels, self._workers = trainee, pixels, workers
        self._distance, size = settings.distance, settings.shots + settings.queries
        random = np.random.default_rng(settings.seed)
        classes = random.permutation(large_enough(members, size))
        pool = [
            random.permutation(members[each])[:size]
            for each in classes[: max(_VALIDATION_CLASSES, settings.ways)]
        ]
        ways = max(2, min(settings.ways, len(pool)))
        positions = list(np.arange(len(pool) * size).reshape(-1, size))
        sampler = FixedWays(positions, ways, settings.shots, settings.queries)
        self._rows = np.concatenate(pool)
        self._episodes = [sampler.draw(random) for _ in range(_VALIDATION_EPISODES)]

    def accuracy(self) -> float:
        trainee, workers = self._trainee, self._workers
        own = np.array_split(self._rows, workers.count)[workers.rank]
        shard = trainee.features(self._pixels, own)
        features = torch.cat(workers.gather(shard.cpu()))
        right = [
            _logits(features[np.r_[e.support, e.queries]], e, self._distance).argmax(1)
            == torch.from_numpy(e.truth)
            for e in self._episodes
        ]
        return workers.from_leader(lambda: torch.cat(right).double().mean().item())
