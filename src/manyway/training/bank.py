"""The trunk's activations of each picture, and of fixed copies of those taught."""

import numpy as np
import torch
from torch import Tensor

from manyway.arrays import Bools, Ints, blocks
from manyway.progress import track
from manyway.training.augment import augment, draw_changes
from manyway.training.pixels import Pixels
from manyway.training.trainee import Trainee


class Bank:
    """Activations are kept only if the trunk has blocks: else they are soon made again.

    Copy 0 is the picture itself.
    """

    def __init__(
        self,
        trainee: Trainee,
        pixels: Pixels,
        held_out: Bools,
        copies: int,
        random: np.random.Generator,
    ) -> None:
        self.trainee, self.copies, self._pixels = trainee, copies, pixels
        self._count = count = len(held_out)
        self._changes = np.stack(
            [draw_changes(count, random) for _ in range(copies + 1)]
        )
        self._kept: Tensor | None = None
        if trainee.top_share < 1:
            wanted = np.c_[np.ones(count, bool), np.tile(~held_out[:, None], copies)]
            self._slots = wanted.cumsum().reshape(wanted.shape) - 1
            self._kept = self._make_all(*np.nonzero(wanted))

    def features(self, rows: Ints, copies: Ints | int = 0) -> Tensor:
        which = np.broadcast_to(copies, rows.shape)

        def embed(some: Ints) -> Tensor:
            return self.trainee.top(self._activations(rows[some], which[some]).float())

        return self.trainee.in_chunks(embed, len(rows))

    def clean(self) -> Tensor:
        with torch.no_grad():
            return self.features(np.arange(self._count))

    def _activations(self, rows: Ints, copies: Ints) -> Tensor:
        if self._kept is None:
            return self._make(rows, copies)
        slots = torch.from_numpy(self._slots[rows, copies])
        return self._kept[slots].to(self.trainee.hardware.device)

    def _make(self, rows: Ints, copies: Ints) -> Tensor:
        distinct, places = np.unique(rows, return_inverse=True)
        pictures = self.trainee.normalise(self._pixels[distinct])[places]
        if len(changed := np.flatnonzero(copies)):
            changes = self._changes[copies, rows][changed]
            pictures[changed] = augment(pictures[changed], changes)
        return self.trainee.trunk(pictures)

    def _make_all(self, rows: Ints, copies: Ints) -> Tensor:
        count, largest = len(rows), torch.finfo(torch.float16).max
        shape = self._make(rows[:1], copies[:1]).shape[1:]
        kept = self.trainee.hardware.bank((count, *shape), torch.float16)
        parts = blocks(count, self.trainee.chunk)
        for block in track(parts, "Caching", count, lambda b: b.stop - b.start):
            made = self._make(rows[block], copies[block]).float()
            kept[block] = made.clamp(-largest, largest).to(kept)
        return kept
