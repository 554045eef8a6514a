"""What a learner is: everything that decides which features a picture gets."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

from manyway.errors import LearnerError

# Decoding, resizing and pooling. Models record it, since they keep no pictures.
PREPROCESSING = 1
# Raised when new learners gain a view, so that cached specifications are made again.
VIEWS = 2
SIZES = range(16, 1025)
_INT8_COST = 0.65

GRAPH_ASSET = "openvino-graph"

Origin = Literal["hub", "folder", "module"]


@dataclass(frozen=True, kw_only=True)
class LearnerSpec:
    """A frozen backbone at one input size.

    A picture's features are one row: the ``parts`` (name and width) side by side.
    Each of the ``views`` names the parts that a head should judge together.
    """

    backbone: str
    origin: Origin
    weights: str  # SHA-256
    # The hub's commit, or a digest of a module's output: weights alone do not tell
    # two ``forward`` methods apart.
    revision: str = ""
    size: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    parts: tuple[tuple[str, int], ...] = ()
    views: tuple[tuple[str, tuple[str, ...]], ...] = ()
    gflops: float = 0.0
    half_precision: bool = False
    # A transformer cut short after this many blocks; 0 is all of them.
    depth: int = 0
    quantisation: str = "none"
    preprocessing: int = PREPROCESSING

    def __post_init__(self) -> None:
        check_size(self.size)
        # These reach the hub client and its cache, from files that anyone may write.
        hub_name = self.backbone if self.origin == "hub" else ""
        if not re.fullmatch(r"(\w[\w.-]*)? [0-9a-f]*", f"{hub_name} {self.revision}"):
            raise LearnerError(
                f"{self.backbone!r} at {self.revision!r}: not a learner."
            )
        if self.preprocessing != PREPROCESSING or self.quantisation not in {
            "none",
            "int8",
        }:
            raise LearnerError(f"{self.name}: needs a newer manyway. Upgrade it.")

    @property
    def name(self) -> str:
        variants = [self.depth, self.quantisation.removeprefix("none")]
        return ":".join(
            [f"{self.backbone}@{self.size}", *map(str, filter(None, variants))]
        )

    @property
    def first_block(self) -> int:
        """The shallowest block with a class token that is read; 0 if there is none."""
        found = (re.fullmatch(r"class\.block(\d+)", name) for name, _ in self.parts)
        return min((int(each[1]) for each in found if each), default=0)

    @property
    def reads_attention(self) -> bool:
        """A learner keeps the parts that it was first measured with."""
        return not self.parts or "attention" in dict(self.views)

    @property
    def cost(self) -> float:
        """Time to run, in GFLOPs of f32."""
        return self.gflops * (1 if self.quantisation == "none" else _INT8_COST)

    @property
    def width(self) -> int:
        return sum(width for _, width in self.parts)

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()

    def to_json(self) -> str:
        settings = {k: v for k, v in asdict(self).items() if v or k != "depth"}
        return json.dumps(settings, sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**{name: _frozen(value) for name, value in json.loads(text).items()})


@dataclass(frozen=True, eq=False)
class Learner:
    """A specification with whatever a hub cannot supply to run it."""

    spec: LearnerSpec
    assets: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    module: Any = field(default=None, repr=False)

    @cached_property
    def key(self) -> str:
        """Names this learner in caches.

        Assets count, so that a stranger's model cannot plant features under the
        specification of one of the user's own learners.
        """
        digest = hashlib.sha256(self.spec.key.encode())
        for name in sorted(self.assets):
            digest.update(self.assets[name])
        return digest.hexdigest()


def check_size(size: int) -> None:
    if size not in SIZES:
        raise LearnerError(
            f"input size must be from {SIZES[0]} to {SIZES[-1]} pixels; got {size}."
        )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
