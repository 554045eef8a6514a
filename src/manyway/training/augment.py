"""Augmenting normalised pictures: as P>M>F does, and more gently."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from manyway.arrays import Floats

# The share of steps that augment at all.
CHANCE = 0.9


def draw_changes(count: int, random: np.random.Generator) -> Floats:
    """Each picture's random numbers, drawn apart so that a pass can be repeated."""
    return random.random((count, 6), np.float32)


def augment(pictures: Tensor, changes: Floats) -> Tensor:
    """Flip, brighten, saturate, contrast and shift (n, 3, size, size)."""
    drawn = torch.from_numpy(changes).to(pictures.device).T
    flip, brightness, saturation, contrast = drawn[:4, :, None, None, None]
    pictures = torch.where(flip < 0.5, pictures.flip(3), pictures) + brightness - 0.5
    grey = pictures.mean(1, keepdim=True)
    pictures = grey + (pictures - grey) * (2 * saturation)
    level = pictures.mean((1, 2, 3), keepdim=True)
    pictures = level + (pictures - level) * (contrast + 0.5)
    return _shifted(pictures, drawn[4:], "constant")


def nudge(pictures: Tensor, random: np.random.Generator) -> Tensor:
    """Shift alone, repeating the edges.

    Flips, colour changes and grey borders hold back a network that starts from nothing.
    """
    amounts = torch.from_numpy(random.random((2, len(pictures)), np.float32))
    return _shifted(pictures, amounts.to(pictures.device), "replicate")


def _shifted(pictures: Tensor, amounts: Tensor, border: str) -> Tensor:
    count, _, _, size = pictures.shape
    reach = size // 8
    steps = torch.arange(size, device=pictures.device)
    rows, columns = (amounts * (2 * reach + 1)).long()[..., None] + steps
    each = torch.arange(count, device=pictures.device)[:, None, None]
    padded = functional.pad(pictures, [reach] * 4, border)
    return padded[each, :, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2)
