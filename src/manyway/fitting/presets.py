"""The trades between time and accuracy that users can ask for by name."""

from dataclasses import dataclass

from manyway.errors import ManywayError
from manyway.heads.selection import PRICE
from manyway.learners.pool import DEFAULT_POOL
from manyway.training.settings import Tuning


@dataclass(frozen=True, kw_only=True)
class Preset:
    pool: tuple[str, ...]
    # The share by which a learner must cut the loss for each GFLOP that it costs.
    price: float
    # Tried on the leading learner, and kept only if held-out pictures gain.
    tuning: Tuning | None = None


PRESETS = {
    "default": Preset(pool=DEFAULT_POOL, price=PRICE),
    "best": Preset(
        pool=("vit_base_patch14_reg4_dinov2.lvd142m", DEFAULT_POOL[0], DEFAULT_POOL[2]),
        price=PRICE / 10,
        tuning=Tuning(loss="cpcc", zscore=True),
    ),
}


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise ManywayError(f"preset must be one of {', '.join(PRESETS)}; got {name!r}.")
    return PRESETS[name]
