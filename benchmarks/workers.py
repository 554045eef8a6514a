"""Each worker's time and memory for a step of Algorithm 1. Start it with torchrun."""

import argparse
import resource
import time

import numpy as np
import torch
from common import header, row, whole_set

from manyway.benchmark.cells import Cell, Domain
from manyway.learners.pool import as_backbones
from manyway.training.hardware import Hardware
from manyway.training.loop import sum_gradients
from manyway.training.meta import shard_loss
from manyway.training.pixels import Pixels
from manyway.training.trainee import Trainee
from manyway.workers import joined


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ways", nargs="+", type=int, help="rising")
    parser.add_argument("--learner", default="vit_small_patch16_224.dino@112")
    parser.add_argument("--shots", type=int, default=5)
    options = parser.parse_args()
    domain = Domain.of("omniglot", whole_set("omniglot"))
    with joined() as workers:
        hardware = Hardware.choose()
        trainee = Trainee(as_backbones(options.learner)[0].learner, hardware)
        pixels = Pixels(domain.paths, trainee.network.size, hardware)

        def step(ways: int) -> str:
            episode = Cell(domain=domain, ways=ways, shots=options.shots).episode(0)
            pixels[np.r_[episode.support, episode.queries[workers.shard]]]
            workers.gather(None)
            started = time.perf_counter()
            shard_loss(trainee, pixels, episode, workers).backward()
            sum_gradients(trainee.trained.parameters(), workers)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1e3
            if hardware.device == "cuda":
                torch.cuda.synchronize()
                peak = torch.cuda.max_memory_allocated()
            return f"{time.perf_counter() - started:.2f} s, {peak / 1e9:.1f} GB"

        step(2)
        header(
            f"Ways, on {hardware.device}",
            *(f"Worker {n}" for n in range(workers.count)),
        )
        for ways in options.ways:
            row(ways, *workers.gather(step(ways)))


if __name__ == "__main__":
    main()
