"""Running a learner: one interface, and the choice between its two engines."""

import ctypes
import platform
import sys
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from manyway.arrays import Floats
from manyway.errors import ManywayError, warn
from manyway.learners.spec import GRAPH_ASSET, Learner

ENGINES = ("auto", "openvino", "torch")
# Batches that are worked on at once, however many cores there are.
MOST_AT_ONCE = 32


class Engine(Protocol):
    def run(self, pixels: NDArray[np.uint8], alone: bool = False) -> Floats:
        """(n, size, size, 3) to (n, width). Safe to call from several threads.

        ``alone`` says that no other pictures are waiting for the cores.
        """


class ConversionError(Exception):
    """OpenVINO cannot reproduce this backbone."""


@dataclass(frozen=True)
class Runtime:
    engine: str
    device: str = "cpu"

    @property
    def name(self) -> str:
        return f"{self.engine} on {self.device}"

    @property
    def batch_size(self) -> int:
        # On a CPU, one picture a core is as fast as a batch, and cannot be swayed by
        # its neighbours.
        return 1 if self.engine == "openvino" else 32

    def open(self, learner: Learner, alone: bool = False) -> Engine:
        # An int8 learner, and a module from a model file, exist only as graphs.
        graph_only = learner.module is None and GRAPH_ASSET in learner.assets
        if self.engine == "openvino" or graph_only:
            from manyway.learners.engines.on_openvino import OpenVinoEngine

            try:
                return OpenVinoEngine(learner, alone)
            except ConversionError as error:
                warn(
                    f"{learner.spec.name}: will not convert to OpenVINO ({error}), so "
                    "it runs on torch, more slowly."
                )
        from manyway.learners.engines.on_torch import TorchEngine

        return TorchEngine(learner, self.device, self.batch_size)


def choose_runtime(engine: str = "auto") -> Runtime:
    """torch where there is a GPU that it can use, OpenVINO elsewhere."""
    if engine not in ENGINES:
        raise ManywayError(
            f"engine must be one of {', '.join(ENGINES)}; got {engine!r}."
        )
    if engine != "openvino" and (device := _accelerator()):
        return Runtime("torch", device)
    return Runtime("torch" if engine == "torch" else "openvino")


def int8_is_faster(engine: str) -> bool:
    return "X86_V3" in _instructions() and choose_runtime(engine).engine == "openvino"


def has_avx2_alone() -> bool:
    """That is, without AVX-512's VNNI."""
    return "X86_V3" in _instructions() and "AVX512_ICL" not in _instructions()


def _instructions() -> list[str]:
    sets = np.show_config("dicts")["SIMD Extensions"]
    return [*sets.get("baseline", ()), *sets.get("found", ())]


@cache
def _accelerator() -> str | None:
    # Importing torch takes seconds, so look for the hardware first.
    apple_silicon = (sys.platform, platform.machine()) == ("darwin", "arm64")
    if not (apple_silicon or _has_cuda_driver()):
        return None
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else None


def _has_cuda_driver() -> bool:
    try:
        driver = ctypes.CDLL(
            "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
        )
    except OSError:
        return False
    return driver.cuInit(0) == 0
