"""torch: the engine for CUDA and MPS, and the reference for the other."""

import threading

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from manyway.arrays import Floats
from manyway.learners.building import build_network
from manyway.learners.spec import Learner

# A capture is spoilt by other threads' work on the GPU, and replays share buffers.
_turn = threading.Lock()


class TorchEngine:
    def __init__(self, learner: Learner, device: str, batch_size: int) -> None:
        network, size = build_network(learner), learner.spec.size
        self._half = device == "cuda" and learner.spec.half_precision
        self._batch = self._graph = None
        with _turn:
            self._network = network.to(device)
            # With its number: the threads that run it have no current GPU of their own.
            self._device = network.mean.device
            if device != "cpu":
                # GPUs pick kernels, and so rounding, by shape. One shape gives a
                # picture one answer whatever its batch.
                shape = batch_size, size, size, 3
                self._batch = torch.zeros(shape, dtype=torch.uint8, device=device)
                # A user's module may do what a captured graph cannot.
                if device == "cuda" and learner.spec.origin != "module":
                    self._capture(self._batch)

    def run(self, pixels: NDArray[np.uint8], alone: bool = False) -> Floats:
        given = torch.from_numpy(pixels)
        if self._graph:
            given = given.pin_memory()
        with _turn:
            if self._batch is None:
                return self._forward(given).numpy()
            self._batch[: len(pixels)].copy_(given, non_blocking=bool(self._graph))
            if self._graph:
                with torch.cuda.device(self._device):
                    self._graph.replay()
            else:
                self._features = self._forward(self._batch)
            return self._features[: len(pixels)].cpu().numpy()

    def _forward(self, pixels: Tensor) -> Tensor:
        kind = self._device.type
        autocast = torch.autocast(kind, torch.float16, self._half, cache_enabled=False)
        with torch.no_grad(), autocast:
            return self._network(pixels)

    def _capture(self, batch: Tensor) -> None:
        """Record the kernels once; launching them from Python holds up decoding."""
        self._forward(batch)
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):
            self._features = self._forward(batch)
