"""Fine-tuning a backbone on one task's support."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from manyway.arrays import Bools, Floats, Ints
from manyway.images.pictures import Source
from manyway.learners.spec import Learner
from manyway.training.augment import CHANCE, augment, draw_changes
from manyway.training.bank import Bank
from manyway.training.hardware import Hardware
from manyway.training.loop import Course, History, train
from manyway.training.losses import prototypes_of
from manyway.training.objective import Objective
from manyway.training.pixels import Pixels
from manyway.training.quick import quick_course
from manyway.training.settings import Tuning
from manyway.training.trainee import Trainee

# Usual chunks that hold a whole quick step at 224 pixels, so that none is made twice.
_ROOM_FOR_A_STEP = 2.5


@dataclass(frozen=True)
class Tuned:
    trainee: Trainee
    history: History
    flat_steps: int
    # few-shot-baseline's weights and bias.
    linear: tuple[Floats, Floats] | None

    def features(self, sources: Sequence[Source]) -> Floats:
        """The ``final`` view of these pictures."""
        size, hardware = self.trainee.network.size, self.trainee.hardware
        pixels = Pixels(sources, size, hardware, keep=False)
        return _features(self.trainee, pixels, len(sources)).cpu().numpy()

    def report(self) -> str:
        history = self.history
        text = f"fine-tuned for {history.step:,} steps in {history.seconds:,.0f} s"
        if history.scores:
            text += f"; held-out pictures chose step {history.best[0]:,}"
        if self.flat_steps:
            text += f"; {self.flat_steps:,} of the steps had no hierarchy"
        return text


def fine_tune(
    learner: Learner,
    sources: Sequence[Source],
    labels: Ints,
    held_out: Bools,
    settings: Tuning,
    engine: str = "auto",
    seed: int = 0,
) -> Tuned:
    """Pictures that are ``held_out`` give no gradient; only the quick loop has any."""
    hardware = Hardware.choose(engine, settings.precision, learner.spec.half_precision)
    quick = settings.is_quick
    chunk = settings.chunk
    if quick and not chunk:
        chunk = round(_ROOM_FOR_A_STEP * hardware.chunk(learner.spec.size))
    trainee = Trainee(learner, hardware, settings.blocks * quick, chunk)
    pixels = Pixels(sources, learner.spec.size, hardware, keep=trainee.top_share == 1)
    linear = settings.loss == "linear"
    bank = None
    if quick:
        copies = 0 if linear else settings.copies
        bank = Bank(trainee, pixels, held_out, copies, np.random.default_rng(seed))

    start = complete = None
    if linear:
        frozen = bank.clean() if bank else _features(trainee, pixels, len(labels))
        start, complete = (_means(frozen, labels, rows) for rows in (~held_out, None))
    objective = Objective(settings, start)
    model = nn.ModuleList([trainee.trained, objective])
    if bank:
        course = quick_course(bank, labels, held_out, objective, seed)
    else:
        course = literal_course(trainee, pixels, labels, objective, seed)
    history = train(model, _optimiser(model, settings), course)

    head = None
    if start is not None and complete is not None:
        # Held-out pictures still count towards their classes.
        weights = normalize(complete) + (objective.weights - normalize(start))
        head = weights.detach().cpu().numpy(), objective.bias.detach().cpu().numpy()
    return Tuned(trainee, history, objective.flat_steps, head)


def literal_course(
    trainee: Trainee, pixels: Pixels, labels: Ints, objective: Objective, seed: int
) -> Course:
    """As printed: every step takes all the support, and a fresh copy of it."""
    settings, count = objective.settings, len(labels)

    def loss(_: int, random: np.random.Generator) -> Tensor:
        changes, fires = draw_changes(count, random), random.random() < CHANCE

        def embed(rows: Ints) -> Tensor:
            pictures = trainee.normalise(pixels[rows % count])
            clean = int(np.sum(rows < count))
            if fires and clean < len(rows):
                copies = augment(pictures[clean:], changes[rows[clean:] - count])
                pictures = torch.cat([pictures[:clean], copies])
            return trainee.top(pictures)

        passes = count if settings.loss == "linear" else 2 * count
        return objective(trainee.in_chunks(embed, passes), labels, random)

    return Course(
        steps=settings.steps,
        loss=loss,
        rate=lambda _: settings.learning_rate,
        validate_every=settings.steps,
        seed=seed,
        description="Fine-tuning",
    )


def _optimiser(model: nn.Module, settings: Tuning) -> torch.optim.Optimizer:
    if settings.tuning == "paper":
        return torch.optim.SGD(model.parameters(), fused=True)
    # A run of a few dozen steps cannot wait for Adam's usual momentum.
    betas = (0.5, 0.99) if settings.is_quick else (0.9, 0.999)
    return torch.optim.Adam(model.parameters(), betas=betas, fused=True)


def _features(trainee: Trainee, pixels: Pixels, count: int) -> Tensor:
    with torch.no_grad():
        chunks = np.array_split(np.arange(count), -(-count // trainee.chunk))
        return torch.cat([trainee.embed(pixels[rows]) for rows in chunks])


def _means(features: Tensor, labels: Ints, among: Bools | None) -> Tensor:
    rows = np.arange(len(labels)) if among is None else np.flatnonzero(among)
    truth = torch.as_tensor(labels[rows], device=features.device)
    return prototypes_of(features[rows], truth, int(labels.max()) + 1)
