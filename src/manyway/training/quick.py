"""Affordable fine-tuning: small steps, each on a few look-alike classes."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from manyway.arrays import Bools, Floats, Ints, sure_gain
from manyway.episodes import members_of
from manyway.hierarchy import first_neighbour_levels
from manyway.training.bank import Bank
from manyway.training.loop import Course, cosine
from manyway.training.losses import logits_of, prototypes_of
from manyway.training.objective import Objective

# A check embeds every picture.
_EPOCHS_A_CHECK = 3
_PATIENCE = 3
# Held-out loss is taken at its best logit scale: spreading classes apart is no gain.
_SHARPNESS = (0.5, 1, 1.5, 2, 3, 4.5, 7)


def quick_course(
    bank: Bank, labels: Ints, held_out: Bools, objective: Objective, seed: int
) -> Course:
    """Each step takes a few classes. An epoch embeds as many pictures as are taught."""
    settings, taught = objective.settings, np.flatnonzero(~held_out)
    members = [taught[each] for each in members_of(labels[taught])]
    # The steps that take every class once; none is left with a single class.
    turns = min(math.ceil(len(members) / settings.classes), len(members) // 2)
    drawn = sum(min(len(each), settings.shots) for each in members)
    steps_an_epoch = turns * len(taught) / (drawn * (2 if bank.copies else 1))
    steps = math.ceil(settings.epochs * steps_an_epoch)
    truth = torch.as_tensor(labels, device=bank.trainee.hardware.device)

    def prototypes(features: Tensor) -> Tensor:
        return prototypes_of(features[taught], truth[taught], len(members))

    frozen = objective.prepare(bank.clean())
    levels = first_neighbour_levels(prototypes(frozen).cpu().numpy())

    @cache
    def groups(lap: int) -> list[Ints]:
        """Look-alike classes share a step: far-off ones would teach nothing."""
        random = np.random.default_rng([seed, lap, 1])
        keys = [random.permutation(len(members))]
        keys += [random.permutation(each.max() + 1)[each] for each in levels[:1]]
        return np.array_split(np.lexsort(keys), turns)

    def loss(step: int, random: np.random.Generator) -> Tensor:
        classes = groups(step // turns)[step % turns]
        orders = [random.permutation(members[each]) for each in classes]
        # Copies are of the class's other pictures, where it has enough.
        rows, others = (
            np.concatenate([np.roll(each, turn)[: settings.shots] for each in orders])
            for turn in (0, -settings.shots)
        )
        if not bank.copies:
            return objective(bank.features(rows), labels[rows], random)
        copies = np.r_[0 * rows, random.integers(1, bank.copies + 1, len(rows))]
        features = bank.features(np.r_[rows, others], copies)
        return objective(features, labels[rows], random)

    def held_out_losses(features: Tensor) -> Floats:
        rows = np.flatnonzero(held_out)
        logits = logits_of(features[rows], prototypes(features))
        tried = (
            cross_entropy(logits * each, truth[rows], reduction="none")
            for each in _SHARPNESS
        )
        return min(tried, key=lambda losses: losses.mean().item()).cpu().numpy()

    before: Floats | None = None

    def validate() -> float:
        nonlocal before
        if before is None:
            before = held_out_losses(frozen)
            return 0.0
        after = held_out_losses(objective.prepare(bank.clean()))
        # The benefit of the doubt: a few pictures often miss a gain of ten points.
        return sure_gain(before, after, errors=-1)

    return Course(
        steps=steps,
        loss=loss,
        rate=lambda step: (
            cosine(settings.learning_rate, step / steps)
            * min(1, (step + 1) / (0.1 * steps))
        ),
        validate=validate if held_out.any() else None,
        validate_every=math.ceil(_EPOCHS_A_CHECK * steps_an_epoch),
        patience=_PATIENCE,
        seed=seed,
        description="Fine-tuning",
    )
