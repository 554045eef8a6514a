"""Pictures as tensors, decoded when first needed."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from manyway.arrays import Bools, Ints, blocks
from manyway.errors import PictureError, leave_out
from manyway.images.decode import decode, detail_for, square_pixels
from manyway.images.pictures import Source, describe, read
from manyway.progress import track
from manyway.threads import thread_count
from manyway.training.hardware import Hardware
from manyway.workers import ALONE, Workers

# A larger collection is decoded again each time that it is read.
_MOST_KEPT = 4e9


class Pixels:
    """Indexed by rows, gives uint8 (n, size, size, 3) on the training device."""

    def __init__(
        self,
        sources: Sequence[Source],
        size: int,
        hardware: Hardware,
        keep: bool = True,
    ) -> None:
        self._sources, self._size, self._device = sources, size, hardware.device
        self._decoded = np.zeros(len(sources), bool)
        self._bank = None
        if keep and 3 * size**2 * len(sources) <= _MOST_KEPT:
            self._bank = hardware.bank((len(sources), size, size, 3), torch.uint8)

    def __getitem__(self, rows: Ints) -> Tensor:
        if self._bank is None:
            return self._decode_all(rows).to(self._device)
        if len(fresh := rows[~self._decoded[rows]]):
            self._decode_all(fresh)
        return self._bank[torch.from_numpy(rows)].to(self._device)

    def readable(self, workers: Workers = ALONE) -> Bools:
        """Try every picture now, so that a bad one cannot end a long run."""
        count = len(self._sources)
        good, parts = np.ones(count, bool), [np.r_[b] for b in blocks(count, 256)]
        tried = workers.share(parts, lambda own: (self._decode(r)[1] for r in own), 1)
        for faults in track(tried, "Reading", len(parts)):
            for row, fault in faults.items():
                leave_out(fault)
                good[row] = False
        return good

    def _decode_all(self, rows: Ints) -> Tensor:
        pixels, faults = self._decode(rows)
        if faults:
            raise PictureError(next(iter(faults.values())))
        return pixels

    def _decode(self, rows: Ints) -> tuple[Tensor, dict[int, str]]:
        faults = {}

        def one(row: int) -> NDArray[np.uint8]:
            try:
                image = decode(read(self._sources[row]).data, detail_for(self._size))
            except PictureError as error:
                faults[row] = f"{describe(self._sources[row], row)}: {error}"
                return np.zeros((self._size, self._size, 3), np.uint8)
            return square_pixels(image, self._size)

        with ThreadPoolExecutor(thread_count()) as pool:
            pixels = torch.from_numpy(np.stack(list(pool.map(one, rows.tolist()))))
        if self._bank is not None:
            self._bank[torch.from_numpy(rows)] = pixels.to(self._bank.device)
            self._decoded[rows] = [row not in faults for row in rows.tolist()]
        return pixels, dict(sorted(faults.items()))
