"""torch: the engine for CUDA and MPS, and the reference for the other."""

import threading

import numpy as np
import torch
from numpy.typing import NDArray

from manyway.arrays import Floats
from manyway.learners.building import build_network
from manyway.learners.spec import Learner


class TorchEngine:
    def __init__(self, learner: Learner, device: str, batch_size: int) -> None:
        self._network = build_network(learner).to(device)
        # With its number: the threads that run it have no current GPU of their own.
        self._device = self._network.mean.device
        self._half = device == "cuda" and learner.spec.half_precision
        # GPUs pick kernels, and so rounding, by shape. One shape gives a picture one
        # answer whatever its batch.
        self._padded_size = 0 if device == "cpu" else batch_size
        self._turn = threading.Lock()

    def run(self, pixels: NDArray[np.uint8], alone: bool = False) -> Floats:
        count = len(pixels)
        batch = np.zeros((max(count, self._padded_size), *pixels.shape[1:]), np.uint8)
        batch[:count] = pixels
        with (
            self._turn,
            torch.inference_mode(),
            torch.autocast(self._device.type, torch.float16, enabled=self._half),
        ):
            features = self._network(torch.from_numpy(batch).to(self._device))
            return features[:count].cpu().numpy()
