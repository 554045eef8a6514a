"""The one training loop: a schedule, workers, early stopping and exact resumption."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from manyway.errors import ManywayError
from manyway.progress import track
from manyway.training.checkpoint import Checkpoint
from manyway.workers import ALONE, Workers

_SECONDS_BETWEEN_SAVES = 60


@dataclass(frozen=True, kw_only=True)
class Course:
    """What to train on, and for how long."""

    steps: int
    # This worker's part of a step's loss; None if its shard is empty. All that is
    # random must come from the generator, which is fixed by the seed and the step.
    loss: Callable[[int, np.random.Generator], Tensor | None]
    rate: Callable[[int], float]
    # Higher is better. Without it, the last weights are kept.
    validate: Callable[[], float] | None = None
    validate_every: int = 1
    patience: int = 1
    seed: int = 0
    description: str = "Training"


@dataclass
class History:
    """``scores`` pairs steps with validation scores, from before the first step."""

    step: int = 0
    seconds: float = 0.0
    scores: list[tuple[int, float]] = field(default_factory=list)

    @property
    def best(self) -> tuple[int, float]:
        return max(self.scores, key=lambda each: each[1])

    @property
    def checks_since_best(self) -> int:
        return len(self.scores) - 1 - self.scores.index(self.best) if self.scores else 0


def train(
    model: nn.Module,
    optimiser: torch.optim.Optimizer,
    course: Course,
    workers: Workers = ALONE,
    checkpoint: Checkpoint | None = None,
) -> History:
    """Leaves ``model`` with the weights that validated best."""
    history, best = History(), None
    if checkpoint and (saved := workers.from_leader(checkpoint.load)):
        model.load_state_dict(saved["model"])
        optimiser.load_state_dict(saved["optimiser"])
        history, best = History(**saved["history"]), saved["best"]
    saved_at = time.monotonic()
    origin = saved_at - history.seconds

    def check() -> None:
        nonlocal best
        if course.validate:
            # Batch statistics differ between workers; the leader's stand.
            for buffer in model.buffers():
                workers.follow(buffer)
            with torch.no_grad():
                history.scores.append((history.step, course.validate()))
            if not history.checks_since_best:
                best = {name: each.clone() for name, each in model.state_dict().items()}

    if not history.step:
        check()
    remaining = range(history.step, course.steps)
    for step in track(remaining, course.description, len(remaining)):
        if history.checks_since_best >= course.patience:
            break
        for group in optimiser.param_groups:
            group["lr"] = course.rate(step)
        optimiser.zero_grad()
        loss = course.loss(step, np.random.default_rng([course.seed, step]))
        if loss is not None:
            loss.backward()
        sum_gradients(model.parameters(), workers)
        optimiser.step()
        history.step = step + 1
        if due := history.step % course.validate_every == 0 or step == remaining[-1]:
            _check_finite(model, history.step)
            check()
        history.seconds = time.monotonic() - origin
        overdue = time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES
        if checkpoint and workers.leads and (due or overdue):
            checkpoint.save(_snapshot(model, optimiser, history, best))
            saved_at = time.monotonic()
    if best is not None:
        model.load_state_dict(best)
    return history


def sum_gradients(parameters: Iterable[nn.Parameter], workers: Workers) -> None:
    """Algorithm 1's all-reduce. A parameter that no worker used keeps no gradient."""
    if not workers.connected:
        return
    trained = [each for each in parameters if each.requires_grad]
    used = trained[0].new_tensor([each.grad is not None for each in trained])
    own = [torch.zeros_like(p) if p.grad is None else p.grad for p in trained]
    workers.add_up(flat := torch.cat([*(each.flatten() for each in own), used]))
    *sums, users = flat.split([*(each.numel() for each in trained), len(trained)])
    for parameter, total, count in zip(trained, sums, users.tolist(), strict=True):
        parameter.grad = total.view_as(parameter) if count else None


def cosine(peak: float, progress: float) -> float:
    """From ``peak`` at a progress of 0 to nothing at 1."""
    return peak * (1 + math.cos(math.pi * progress)) / 2


def _check_finite(model: nn.Module, step: int) -> None:
    if not torch.stack([each.sum() for each in model.parameters()]).isfinite().all():
        raise ManywayError(f"training diverged by step {step:,}. Lower the rate.")


def _snapshot(
    model: nn.Module, optimiser: torch.optim.Optimizer, history: History, best: Any
) -> dict[str, Any]:
    return {
        "model": model.state_dict(),
        "optimiser": optimiser.state_dict(),
        "history": asdict(history),
        "best": best,
    }
