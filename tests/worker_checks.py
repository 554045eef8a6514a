"""Run under torchrun: prints how far the workers' gradients are from one device's."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from support import RESNET, SHALLOW

from manyway.episodes import Episode
from manyway.learners.pool import as_backbones
from manyway.training.hardware import Hardware
from manyway.training.loop import sum_gradients
from manyway.training.meta import shard_loss
from manyway.training.pixels import Pixels
from manyway.training.trainee import Trainee
from manyway.workers import ALONE, joined


def gradient(trainee, pixels, episode, workers):
    trainee.trained.zero_grad()
    if (loss := shard_loss(trainee, pixels, episode, workers)) is not None:
        loss.backward()
    sum_gradients(trainee.trained.parameters(), workers)
    grads = [each.grad for each in trainee.trained.parameters()]
    return torch.cat([each.flatten() for each in grads if each is not None])


paths, found = sorted(Path(sys.argv[1]).rglob("*.png"))[:13], []
hardware = Hardware.choose(precision="f32")
with joined() as workers:
    # Seven queries split four and three; one leaves a shard empty.
    for name, queries in [(SHALLOW, 7), (RESNET, 7), (RESNET, 1)]:
        trainee = Trainee(as_backbones(name)[0].learner, hardware)
        trainee.network.double()
        pixels = Pixels(paths, trainee.network.size, hardware)
        rows = np.arange(queries)
        episode = Episode(
            np.arange(3), np.arange(6), np.arange(6) // 2, 6 + rows, rows % 3
        )
        alone, shared = (
            gradient(trainee, pixels, episode, w) for w in (ALONE, workers)
        )
        gaps = workers.gather((alone - shared).abs().max().item())
        found.append({"size": alone.abs().max().item(), "gaps": gaps})
    print(json.dumps(found))
