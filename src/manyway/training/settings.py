"""How a backbone is trained: plain data, checked on creation."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from manyway.errors import ManywayError

Loss = Literal["linear", "prototypes", "cpcc", "triplet"]
Precision = Literal["auto", "bf16", "f32"]
RATES = (0.0, 1e-6, 1e-5, 1e-4, 1e-3)


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """Fine-tuning on a task's support. Each field but ``loss`` is a method's option."""

    loss: Loss
    zscore: bool = False
    # Of the hierarchy's term, beside the cross-entropy.
    weight: float = 1.0
    tuning: Literal["quick", "literal", "paper"] = "quick"
    rate: float | None = None
    precision: Precision = "auto"
    # Pictures whose activations are held at once; by default, as memory allows.
    chunk: int | None = None
    # For the literal loops.
    steps: int = 50
    # For the quick one.
    blocks: int = 12
    copies: int = 3
    classes: int = 10
    shots: int = 2
    epochs: int = 6

    def __post_init__(self) -> None:
        _check_numbers(self)

    @property
    def is_quick(self) -> bool:
        return self.tuning == "quick"

    @property
    def learning_rate(self) -> float:
        usual = {"quick": 1.3e-4, "literal": 1e-5, "paper": 1e-6}[self.tuning]
        return usual if self.rate is None else self.rate


@dataclass(frozen=True, kw_only=True)
class MetaTraining:
    """ProtoNet's episodic training; the defaults are the SHA-Pipeline paper's."""

    ways: int = 5
    # ProtoNet-Fix: train at five ways, whatever ``ways`` is validated at.
    fix: bool = False
    shots: int = 5
    queries: int = 15
    epochs: int = 100
    episodes: int = 600
    # The peak at five ways, and multiplied by ways / 5.
    rate: float = 5e-5
    patience: int = 10
    distance: Literal["cosine", "euclidean"] = "cosine"
    precision: Precision = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        _check_numbers(self)


@dataclass(frozen=True, kw_only=True)
class DomainTraining:
    """One learner a domain, from scratch."""

    # By default, a hundred passes over the domain's pictures, in four cycles.
    steps: int | None = None
    restart: int | None = None
    batch: int = 32
    rate: float = 0.03
    patience: int = 3
    precision: Precision = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        _check_numbers(self)


def _check_numbers(settings: Any) -> None:
    for name in (each.name for each in fields(settings)):
        value = getattr(settings, name)
        least = {"rate": 0, "weight": 0, "seed": 0, "ways": 2, "classes": 2}.get(
            name, 1
        )
        if type(value) in (int, float) and not least <= value < float("inf"):
            raise ManywayError(f"{name} must be at least {least}; got {value}.")
