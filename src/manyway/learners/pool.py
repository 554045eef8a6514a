"""From what users name to learners."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from manyway.errors import LearnerError
from manyway.learners import file_cache
from manyway.learners.spec import PREPROCESSING, VIEWS, Learner, LearnerSpec, check_size

if TYPE_CHECKING:
    from torch.nn import Module

DINOV2 = "vit_small_patch14_reg4_dinov2.lvd142m"
MOBILENET = "mobilenetv3_large_100.ra_in1k"
DEFAULT_BACKBONES = (DINOV2, MOBILENET)
DEFAULT_POOL = (f"{DINOV2}@~196", MOBILENET)


@dataclass(frozen=True)
class Backbone:
    """A backbone with its input settings.

    Parameters
    ----------
    source : str, path or torch.nn.Module
        A timm name, a folder of timm weights, or a module that takes a normalised
        batch of shape (n, 3, size, size).
    size : int, optional
        Input size in pixels. By default the backbone's own if that is at most 256,
        else 224.
    mean, std : three floats each, optional
        Normalisation of pixels in [0, 1]. By default the backbone's own, or
        ImageNet's if it states none.
    depth : int, optional
        Stop a transformer after this many blocks.
    int8 : bool, default=False
        Quantise it. It then runs only on OpenVINO, and cannot be trained or exported.
    or_smaller : bool, default=False
        Let a large task try it at half of ``size`` too, as where no size is given.
    """

    source: Weights
    size: int | None = None
    mean: tuple[float, float, float] | None = None
    std: tuple[float, float, float] | None = None
    depth: int | None = None
    int8: bool = False
    or_smaller: bool = False

    def __post_init__(self) -> None:
        if self.size is not None:
            check_size(self.size)

    @property
    def size_is_open(self) -> bool:
        return self.size is None or self.or_smaller

    @cached_property
    def learner(self) -> Learner:
        learner = _resolve(self)
        if self.int8:
            from manyway.learners.engines.graphs import in_int8

            return in_int8(learner)
        return learner


type Weights = str | os.PathLike[str] | Module | Learner
type BackboneLike = Weights | Backbone
type Pool = BackboneLike | Iterable[BackboneLike] | None


def as_backbones(pool: Pool) -> list[Backbone]:
    """Read the ``learners`` argument; ``name@size:depth:int8`` sets those."""
    given: Any = DEFAULT_POOL if pool is None else pool
    entries = list(given) if isinstance(given, list | tuple) else [given]
    if not entries:
        raise LearnerError("no learners given. Name one, or leave the default.")
    return [each for entry in entries for each in _members(_as_backbone(entry))]


def resolve_all(backbones: Iterable[Backbone]) -> list[Learner]:
    """Learners with distinct names; one given twice counts once."""
    learners: dict[str, Learner] = {}
    for learner in {each.learner.key: each.learner for each in backbones}.values():
        if learner.spec.origin != "hub" and learner.spec.name in learners:
            backbone = f"{learner.spec.backbone}-{len(learners) + 1}"
            learner = replace(learner, spec=replace(learner.spec, backbone=backbone))
        if learners.setdefault(learner.spec.name, learner) is not learner:
            raise LearnerError(
                f"{learner.spec.name}: given twice, with other settings."
            )
    return list(learners.values())


def _resolve(backbone: Backbone) -> Learner:
    source = backbone.source
    if isinstance(source, Learner):
        return source
    if isinstance(source, str) and not Path(source, "config.json").is_file():
        name = source.removeprefix("hf-hub:").removeprefix("timm/")
        if re.fullmatch(r"\w[\w.-]*", name):
            return _resolve_name(name, backbone)
    from manyway.learners import building

    settings = (backbone.size, backbone.mean, backbone.std)
    if isinstance(source, str | os.PathLike):
        learner = building.from_folder(Path(source), *settings)
        return building.cut_short(learner, backbone.depth)
    if backbone.depth:
        raise LearnerError("depth is for timm's transformers. Cut a module yourself.")
    return building.from_module(source, *settings)


def _resolve_name(name: str, backbone: Backbone) -> Learner:
    settings = (backbone.size, backbone.mean, backbone.std)
    request = repr((name, settings, backbone.depth, PREPROCESSING, VIEWS)).encode()
    entry = f"{hashlib.sha256(request).hexdigest()}.spec"
    if kept := file_cache.recall(entry):
        return Learner(LearnerSpec.from_json(kept.decode()))
    from manyway.learners import building

    learner = building.cut_short(building.from_hub(name, *settings), backbone.depth)
    file_cache.keep(entry, learner.spec.to_json().encode())
    return learner


def _members(backbone: Backbone) -> list[Backbone]:
    """A folder of learners' folders, such as one a domain, stands for them all."""
    source = backbone.source
    if (
        not isinstance(source, str | os.PathLike)
        or Path(source, "config.json").exists()
    ):
        return [backbone]
    inside = sorted(Path(source).glob("[!.]*/config.json"))
    return [replace(backbone, source=each.parent) for each in inside] or [backbone]


def _as_backbone(entry: Any) -> Backbone:
    if isinstance(entry, Backbone):
        # A copy, since a module may have been trained since it was last resolved.
        return replace(entry)
    if not isinstance(entry, str) or Path(entry).is_dir():
        return Backbone(entry)
    name, tilde, *numbers, int8, _ = re.split(
        r"(?:@(~)?(\d+))?(?::(\d+))?(:int8)?$", entry, maxsplit=1
    )
    size, depth = (int(each) if each else None for each in numbers)
    return Backbone(name, size, depth=depth, int8=bool(int8), or_smaller=bool(tilde))
