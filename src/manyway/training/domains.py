"""Training one domain's learner: a network under a cosine classifier."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from manyway.arrays import Ints, blocks
from manyway.heads.prototypes import SCALE
from manyway.training.augment import nudge
from manyway.training.checkpoint import Checkpoint
from manyway.training.loop import Course, History, cosine, train
from manyway.training.pixels import Pixels
from manyway.training.settings import DomainTraining
from manyway.training.trainee import Trainee
from manyway.workers import ALONE, Workers

# Features of some rows; with a generator, of augmented copies.
Encode = Callable[[Ints, np.random.Generator | None], Tensor]

_PASSES, _CYCLES = 100, 4
_DECAY = 7e-4
_VALIDATION_PICTURES = 2000


class CosineHead(nn.Module):
    def __init__(self, width: int, classes: int, seed: int) -> None:
        super().__init__()
        drawn = torch.randn(
            classes, width, generator=torch.Generator().manual_seed(seed)
        )
        self.directions = nn.Parameter(drawn / width**0.5)
        self.scale = nn.Parameter(torch.tensor(SCALE))

    def forward(self, features: Tensor) -> Tensor:
        return self.scale * normalize(features) @ normalize(self.directions).T


def picture_encoder(trainee: Trainee, pixels: Pixels) -> Encode:
    def encode(rows: Ints, random: np.random.Generator | None) -> Tensor:
        pictures = trainee.normalise(pixels[rows])
        return trainee.top(nudge(pictures, random) if random else pictures)

    return encode


def train_domain(
    network: nn.Module,
    encode: Encode,
    members: Sequence[Ints],
    settings: DomainTraining,
    workers: Workers = ALONE,
    checkpoint: Checkpoint | None = None,
    description: str = "Training",
) -> History:
    """``members`` has each class's rows; a tenth are held out for early stopping."""
    random = np.random.default_rng(settings.seed)
    rows = np.concatenate([random.permutation(each) for each in members])
    labels = np.repeat(np.arange(len(members)), [len(each) for each in members])
    # A class's first picture is always taught.
    spare = random.permutation(np.flatnonzero(np.diff(labels, prepend=-1) == 0))
    held = spare[: min(len(rows) // 10, _VALIDATION_PICTURES)]
    taught = np.delete(np.arange(len(rows)), held)
    steps = settings.steps or -(-_PASSES * len(taught) // settings.batch)
    cycle = settings.restart or -(-steps // _CYCLES)
    network.eval()
    with torch.no_grad():
        probe = encode(rows[:1], None)
    head = CosineHead(probe.shape[1], len(members), settings.seed).to(probe.device)
    truth = torch.as_tensor(labels, device=probe.device)

    def loss(_: int, random: np.random.Generator) -> Tensor | None:
        batch = random.choice(taught, settings.batch)[workers.shard]
        if not len(batch):
            return None
        logits = head(encode(rows[batch], random.spawn(workers.count)[workers.rank]))
        return cross_entropy(logits, truth[batch], reduction="sum") / settings.batch

    def accuracy() -> float:
        network.eval()
        own = held[workers.shard]
        right = sum(
            int((head(encode(rows[own[b]], None)).argmax(1) == truth[own[b]]).sum())
            for b in blocks(len(own), 256)
        )
        network.train()
        return sum(workers.gather(right)) / len(held)

    course = Course(
        steps=steps,
        loss=loss,
        rate=lambda step: cosine(settings.rate, step % cycle / cycle),
        validate=accuracy if len(held) else None,
        validate_every=cycle,
        patience=settings.patience,
        seed=settings.seed,
        description=description,
    )
    model = nn.ModuleList([network, head]).train()
    optimiser = torch.optim.SGD(
        model.parameters(), momentum=0.9, weight_decay=_DECAY, fused=True
    )
    history = train(model, optimiser, course, workers, checkpoint)
    network.eval()
    return history
