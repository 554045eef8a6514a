"""A backbone wrapped to take pixels and give every view's features in one pass."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from manyway.arrays import Floats
from manyway.images.decode import square_pixels
from manyway.learners.taps import Activations, tap_for

# Regions to average patches over, as spans of a side cut in four.
_WHOLE, _MIDDLE, _HALVES = [(0, 4)], [(1, 3)], [(0, 2), (2, 4)]
# A view is whitened whole, at a cost that grows with the cube of its width.
_LAYOUT_WIDTH = 1536


class FeatureNetwork(nn.Module):
    """uint8 pixels (n, size, size, 3) to features (n, width)."""

    mean: Tensor
    scale: Tensor

    def __init__(
        self,
        backbone: nn.Module,
        size: int,
        mean: Sequence[float],
        std: Sequence[float],
        reads_attention: bool,
    ) -> None:
        super().__init__()
        self.backbone, self.size, self.tap = backbone, size, tap_for(backbone)
        self._reads_attention = reads_attention
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("scale", 1 / (255 * torch.tensor(std).view(3, 1, 1)))
        self.eval().requires_grad_(False)

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.cat([part.float() for part in self._parts(pixels).values()], dim=1)

    def normalise(self, pixels: Tensor) -> Tensor:
        pictures = (pixels.permute(0, 3, 1, 2).float() - self.mean) * self.scale
        return pictures.contiguous()

    def final(self, pictures: Tensor) -> Tensor:
        """The ``final`` view alone, of normalised pictures."""
        found = self.tap(self.backbone, pictures)
        if found.output is not None:
            return found.output
        if found.class_tokens:
            return [*found.class_tokens.values()][-1]
        return [*found.maps.values()][-1].mean((1, 2))

    def features(self, pixels: NDArray[np.uint8]) -> Floats:
        with torch.no_grad():
            return self(torch.from_numpy(pixels)).numpy()

    def describe(self) -> dict[str, Any]:
        """The fields of a ``LearnerSpec`` that take a forward pass to learn."""
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            parts = self._parts(torch.from_numpy(probe_pixels(self.size)))
        return {
            "parts": tuple((name, part.shape[1]) for name, part in parts.items()),
            "views": _views(list(parts)),
            "gflops": round(counter.get_total_flops() / 1e9, 2),
            "half_precision": _tolerates_half_precision(self.backbone),
        }

    def _parts(self, pixels: Tensor) -> dict[str, Tensor]:
        found = self.tap(self.backbone, self.normalise(pixels))
        attention = found.attention if self._reads_attention else {}
        return _pool(found) | {f"attention.{k}": v for k, v in attention.items()}


def probe_pixels(size: int, seed: int = 0) -> NDArray[np.uint8]:
    """A batch of one picture of smooth colours."""
    colours = np.random.default_rng(seed).integers(256, size=(7, 7, 3), dtype=np.uint8)
    return square_pixels(Image.fromarray(colours), size)[None].copy()


def _pool(found: Activations) -> dict[str, Tensor]:
    parts = {f"class.{name}": token for name, token in found.class_tokens.items()}
    names = list(found.maps)
    # Between two blocks of a transformer, the one in the middle adds little.
    for name in names[::2] if len(found.class_tokens) == 3 else names:
        parts[f"mean.{name}"] = _average(found.maps[name], _WHOLE)
    for name in names:
        parts[f"centre.{name}"] = _average(found.maps[name], _MIDDLE)
    room = _LAYOUT_WIDTH
    # Position fades with depth, so layout comes from the shallower maps.
    for name in names[:2]:
        room -= 4 * int(found.maps[name].shape[3])
        if room >= 0 or name == names[0]:
            parts[f"layout.{name}"] = _average(found.maps[name], _HALVES)
    if found.output is not None:
        parts["output"] = found.output
    return parts


def _average(patches: Tensor, spans: list[tuple[int, int]]) -> Tensor:
    """Mean features of each region, side by side; cut patches count in part."""

    def shares(count: int) -> Floats:
        quarters = np.eye(count).repeat(4, axis=0).reshape(4, count, count).mean(axis=1)
        return np.array([quarters[start:stop].mean(axis=0) for start, stop in spans])

    weights = np.kron(shares(int(patches.shape[1])), shares(int(patches.shape[2])))
    regions = torch.from_numpy(weights.astype(np.float32)).to(patches.device)
    return (regions @ patches.flatten(1, 2).float()).flatten(1)


def _views(parts: list[str]) -> tuple[tuple[str, tuple[str, ...]], ...]:
    """The backbone's usual embedding, named ``final``, then a view a kind of part."""
    kinds: dict[str, tuple[str, ...]] = {}
    for part in parts:
        kind = part.partition(".")[0]
        kinds[kind] = (*kinds.get(kind, ()), part)
    final = (kinds.get("output") or kinds.get("class") or kinds["mean"])[-1:]
    return (("final", final), *(view for view in kinds.items() if view[1] != final))


def _tolerates_half_precision(backbone: nn.Module) -> bool:
    # Batch norm after depthwise convolutions magnifies rounding: under bf16,
    # MobileNetV3's features fall to a cosine of 0.996 with their f32 selves.
    layers = list(backbone.modules())
    return not (
        any(isinstance(each, nn.BatchNorm2d) for each in layers)
        and any(
            isinstance(each, nn.Conv2d) and 1 < each.groups == each.in_channels
            for each in layers
        )
    )
