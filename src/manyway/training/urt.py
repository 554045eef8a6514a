"""URT: attention over learners, meta-trained on base episodes."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from manyway.episodes import Sampler
from manyway.errors import ManywayError, first_line
from manyway.heads.ensemble import blended_state, leading_views, unit_means
from manyway.heads.prototypes import SCALE
from manyway.heads.state import ScoringState
from manyway.heads.task import Task
from manyway.learners.spec import Learner
from manyway.training.checkpoint import Checkpoint
from manyway.training.loop import Course, cosine, train
from manyway.training.losses import prototypes_of

_HEADS, _KEY_WIDTH = 2, 1024
_RATE, _DECAY, _PENALTY = 0.01, 1e-5, 0.1


class Urt(nn.Module):
    """Learners of unequal widths are padded with zeros to the widest."""

    def __init__(self, learners: int, width: int, seed: int = 0) -> None:
        super().__init__()
        random = torch.Generator().manual_seed(seed)

        def weights(inputs: int) -> nn.Parameter:
            drawn = torch.randn(inputs, _HEADS * _KEY_WIDTH, generator=random)
            return nn.Parameter(0.001 * drawn)

        self.query, self.key = weights(learners * width), weights(width)
        self.query_bias = nn.Parameter(torch.zeros(_HEADS * _KEY_WIDTH))
        self.scale = nn.Parameter(torch.tensor(SCALE))

    def forward(self, centroids: Tensor) -> Tensor:
        """(classes, learners, width) to attention (heads, learners)."""
        queries = centroids.flatten(1) @ self.query + self.query_bias
        # Keys take no bias, which the softmax would cancel. Folding their weights into
        # the queries saves mapping every learner's centroid.
        folded = torch.einsum(
            "chk,dhk->chd",
            queries.unflatten(1, (_HEADS, -1)),
            self.key.unflatten(1, (_HEADS, -1)),
        )
        scores = folded @ centroids.mT / centroids.shape[2] ** 0.5
        return scores.softmax(2).mean(0)

    def loss(
        self, support: Tensor, labels: Tensor, queries: Tensor, truth: Tensor
    ) -> Tensor:
        """Unit features are (pictures, learners, width)."""
        flat = prototypes_of(support.flatten(1), labels, int(labels[-1]) + 1)
        attention = self(centroids := flat.unflatten(1, support.shape[1:]))
        asked, known = (
            normalize((attention @ x).flatten(1)) for x in (queries, centroids)
        )
        entropy = cross_entropy(self.scale * asked @ known.T, truth)
        return entropy + _PENALTY * overlap(attention)


def overlap(attention: Tensor) -> Tensor:
    """How far the heads are from each attending to a learner of its own."""
    identity = torch.eye(len(attention), device=attention.device)
    return (attention @ attention.T - identity).square().sum()


def urt_state(network: Urt, task: Task) -> ScoringState:
    views = leading_views(task)
    with torch.no_grad():
        attention = network(torch.from_numpy(unit_means(views, task)).transpose(0, 1))
    return blended_state(views, attention.numpy(), task)


def train_urt(
    base: Task,
    samplers: Sequence[Sampler],
    episodes: int,
    seed: int = 0,
    device: str = "cpu",
    checkpoint: Checkpoint | None = None,
) -> Urt:
    """Each sampler draws one domain's episodes from ``base``'s pictures."""
    views = leading_views(base)
    width = max(view.width for view in views)
    network = Urt(len(views), width, seed).to(device)

    def loss(_: int, random: np.random.Generator) -> Tensor:
        episode = samplers[int(random.integers(len(samplers)))].draw(random)
        rows = np.r_[episode.support, episode.queries]
        features = np.zeros((len(rows), len(views), width), np.float32)
        for at, view in enumerate(views):
            features[:, at, : view.width] = base.read(view, rows)
        count = len(episode.support)
        parts = features[:count], episode.labels, features[count:], episode.truth
        return network.loss(*(torch.from_numpy(each).to(device) for each in parts))

    course = Course(
        steps=episodes,
        loss=loss,
        rate=lambda step: cosine(_RATE, step / episodes),
        validate_every=1000,
        seed=seed,
        description="Training URT",
    )
    optimiser = torch.optim.Adam(network.parameters(), weight_decay=_DECAY, fused=True)
    train(network, optimiser, course, checkpoint=checkpoint)
    return network.cpu()


def to_bytes(network: Urt, learners: Sequence[Learner]) -> bytes:
    tensors = network.state_dict() | {"learners": _identities(learners)}
    return safetensors.torch.save(tensors)


def from_bytes(content: bytes) -> Urt:
    tensors = safetensors.torch.load(content)
    network = Urt(len(tensors.pop("learners")), len(tensors["key"]))
    network.load_state_dict(tensors)
    return network


def read_weights(path: Path, learners: Sequence[Learner]) -> bytes:
    """A file that ``to_bytes`` wrote for these same learners."""
    content = path.read_bytes()
    try:
        from_bytes(content)
    except (safetensors.SafetensorError, KeyError, RuntimeError) as error:
        raise ManywayError(
            f"{path}: not URT's weights ({first_line(error)}). `manyway train urt` "
            "makes them."
        ) from error
    if not safetensors.torch.load(content)["learners"].equal(_identities(learners)):
        raise ManywayError(
            f"{path}: was trained with other learners, or in another order. Give "
            "those, or train it again."
        )
    return content


def _identities(learners: Sequence[Learner]) -> Tensor:
    specs = [learner.spec for learner in learners]
    return torch.tensor([[int(spec.weights[:15], 16), spec.size] for spec in specs])
