"""OpenVINO: the engine for CPUs."""

import queue
import threading

import numpy as np
import openvino
from numpy.typing import NDArray

from manyway.arrays import Floats
from manyway.errors import ManywayError, first_line
from manyway.learners.engines import MOST_AT_ONCE, ConversionError
from manyway.learners.engines.compiling import Compiler
from manyway.learners.engines.graphs import core
from manyway.learners.spec import Learner
from manyway.threads import thread_count

# Past this, a small network gains nothing from more cores for one picture.
_MOST_THREADS_ALONE = 8


class OpenVinoEngine:
    """Many pictures take a core each. One alone takes several, and is done sooner."""

    def __init__(self, learner: Learner, alone: bool = False) -> None:
        self._precision = precision_for(learner)
        self._idle: dict[bool, queue.SimpleQueue[openvino.InferRequest]] = {}
        self._compiling = threading.Lock()
        self._compiler = Compiler(learner)
        try:
            self._requests(alone)
        except ManywayError:
            raise
        except (RuntimeError, ValueError) as error:
            raise ConversionError(first_line(error)) from error

    def run(self, pixels: NDArray[np.uint8], alone: bool = False) -> Floats:
        idle = self._requests(alone)
        request = idle.get()
        try:
            return np.concatenate([request.infer(each[None])[0] for each in pixels])
        finally:
            idle.put(request)

    def _requests(self, alone: bool) -> queue.SimpleQueue[openvino.InferRequest]:
        with self._compiling:
            if alone not in self._idle:
                threads = thread_count()
                streams = 1 if alone else min(threads, MOST_AT_ONCE)
                settings = {
                    "NUM_STREAMS": streams,
                    "INFERENCE_NUM_THREADS": min(
                        threads, _MOST_THREADS_ALONE * streams
                    ),
                    "INFERENCE_PRECISION_HINT": self._precision,
                    "ENABLE_HYPER_THREADING": True,
                    # Decoding and the other learners share these cores.
                    "ENABLE_CPU_PINNING": False,
                }
                compiled = self._compiler.compile(settings)
                self._idle[alone] = queue.SimpleQueue()
                for _ in range(streams):
                    self._idle[alone].put(_primed(compiled.create_infer_request()))
            return self._idle[alone]


def _primed(request: openvino.InferRequest) -> openvino.InferRequest:
    """Two threads that are the first to read a tensor as an array can deadlock."""
    _ = request.get_input_tensor().data, request.results
    return request


def precision_for(learner: Learner) -> str:
    capabilities = core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return "bf16" if "BF16" in capabilities and learner.spec.half_precision else "f32"
