"""The trades between time and accuracy that users can ask for by name."""

from dataclasses import dataclass, replace

from manyway.errors import ManywayError
from manyway.heads.selection import PRICE
from manyway.learners.engines import int8_is_faster
from manyway.learners.pool import (
    DEFAULT_POOL,
    DINOV2,
    MOBILENET,
    Backbone,
    as_backbones,
)
from manyway.training.settings import Tuning


@dataclass(frozen=True, kw_only=True)
class Preset:
    pool: tuple[str, ...]
    # The share by which a learner must cut the loss for each GFLOP that it costs.
    price: float
    # Tried on a small learner, and kept only if held-out pictures gain.
    tuning: Tuning | None = None
    # Whether the pool's first learner is quantised, where that makes it faster.
    int8: bool = False

    def backbones(self, engine: str) -> list[Backbone]:
        leader, *others = as_backbones(self.pool)
        return [replace(leader, int8=self.int8 and int8_is_faster(engine)), *others]


PRESETS = {
    "fast": Preset(
        pool=(f"{DINOV2}@112", f"{MOBILENET}@160"), price=10 * PRICE, int8=True
    ),
    "default": Preset(pool=DEFAULT_POOL, price=PRICE),
    "best": Preset(
        pool=("vit_base_patch14_reg4_dinov2.lvd142m@~196", *DEFAULT_POOL),
        price=PRICE / 10,
        tuning=Tuning(loss="cpcc", zscore=True),
    ),
}


def preset_named(name: str) -> Preset:
    if name not in PRESETS:
        raise ManywayError(f"preset must be one of {', '.join(PRESETS)}; got {name!r}.")
    return PRESETS[name]
