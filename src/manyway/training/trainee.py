"""A learner's backbone, opened up so that it can take gradients."""

import copy
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from timm.models import ResNet, VisionTransformer
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from manyway.arrays import Ints, blocks
from manyway.learners.building import build_network, with_weights
from manyway.learners.spec import Learner
from manyway.training.hardware import Hardware
from manyway.training.pixels import Pixels

Embed = Callable[[Ints], Tensor]


class Trainee:
    """Normalised pictures go through a frozen ``trunk``, then a ``top`` that learns.

    ``last_blocks`` are the top of a timm ViT or ResNet. Without them, and for any
    other backbone, the top is everything. The result is the ``final`` view.

    In a ViT's last blocks the MLPs' weights stay as they are, which saves a fifth of
    the work and lets the rest take a higher rate.

    It stays in evaluation mode: with no dropout or batch statistics, a picture's
    features do not depend on its chunk or its worker.
    """

    def __init__(
        self,
        learner: Learner,
        hardware: Hardware,
        last_blocks: int | None = None,
        chunk: int | None = None,
    ) -> None:
        self._learner, self.hardware = learner, hardware
        self.network = copy.deepcopy(_untouched(learner)).to(hardware.device)
        self.chunk = chunk or hardware.chunk(learner.spec.size)
        backbone = self.network.backbone
        self._trunk: Callable[[Tensor], Tensor] = nn.Identity()
        self._top: Callable[[Tensor], Tensor] = self.network.final
        self.trained, self.top_share = backbone, 1.0
        if last_blocks and (cut := _cut(backbone, last_blocks)):
            self._trunk, self.trained, self.top_share = cut
            self._top = self.trained
        self.trained.requires_grad_(True)
        if isinstance(self.trained, _ClassToken):
            for name, weights in self.trained.named_parameters():
                weights.requires_grad_(".mlp." not in name or weights.ndim < 2)

    def normalise(self, pixels: Tensor) -> Tensor:
        return self.network.normalise(pixels)

    def trunk(self, pictures: Tensor) -> Tensor:
        with torch.no_grad(), self.hardware.autocast():
            return self._trunk(pictures)

    def top(self, activations: Tensor) -> Tensor:
        with self.hardware.autocast():
            return self._top(activations).to(self.network.mean.dtype)

    def embed(self, pixels: Tensor) -> Tensor:
        return self.top(self.trunk(self.normalise(pixels)))

    def features(self, pixels: Pixels, rows: Ints) -> Tensor:
        return self.in_chunks(lambda at: self.embed(pixels[rows[at]]), len(rows))

    def in_chunks(self, embed: Embed, count: int) -> Tensor:
        """Features of ``range(count)``, with the gradients of one whole batch.

        Each chunk's activations are dropped, and made again in the backward pass.
        """
        size = round(self.chunk / self.top_share)
        chunks = [np.r_[block] for block in blocks(count, size)]
        if len(chunks) > 1 and torch.is_grad_enabled():
            embed = partial(checkpoint, embed, use_reentrant=False)
        return torch.cat([embed(rows) for rows in chunks])

    def as_learner(self, suffix: str = "") -> Learner:
        name = self._learner.spec.backbone.removesuffix(suffix) + suffix
        return with_weights(self._learner, self.network.backbone, name)


def can_cut(learner: Learner) -> bool:
    exact = learner.spec.quantisation == "none"
    return exact and _cut(_untouched(learner).backbone, 1) is not None


# A benchmark starts every episode from the same weights.
_untouched = lru_cache(maxsize=1)(build_network)


class _ClassToken(nn.Module):
    """A ViT's last blocks. In the very last, only the class token needs the MLP."""

    def __init__(self, last_blocks: nn.Sequential, norm: nn.Module) -> None:
        super().__init__()
        self.blocks, self.norm = last_blocks, norm

    def forward(self, tokens: Tensor) -> Tensor:
        last: Block = self.blocks[-1]
        tokens = self.blocks[:-1](tokens)
        token = tokens[:, 0] + last.ls1(last.attn(last.norm1(tokens))[:, 0])
        return self.norm(token + last.ls2(last.mlp(last.norm2(token))))


def _cut(
    net: Any, count: int
) -> tuple[Callable[[Tensor], Tensor], nn.Module, float] | None:
    """The trunk, the top, and the top's share of the blocks."""
    if type(net) is ResNet:
        stack = nn.Sequential(*net.layer1, *net.layer2, *net.layer3, *net.layer4)
        stem = nn.Sequential(net.conv1, net.bn1, net.act1, net.maxpool, stack[:-count])
        top = nn.Sequential(stack[-count:], nn.AdaptiveAvgPool2d(1), nn.Flatten())
        return stem, top, min(1, count / len(stack))
    plain_vit = type(net) is VisionTransformer and type(net.blocks[-1]) is Block
    if not (plain_vit and net.global_pool == "token"):
        return None

    def trunk(pictures: Tensor) -> Tensor:
        tokens = net.norm_pre(net._pos_embed(net.patch_embed(pictures)))
        return net.blocks[:-count](tokens)

    share = min(1, count / len(net.blocks))
    return trunk, _ClassToken(net.blocks[-count:], net.norm), share
