"""OpenVINO: the engine for CPUs."""

import queue
from functools import cache

import numpy as np
import openvino
from numpy.typing import NDArray

from manyway.arrays import Floats
from manyway.errors import first_line
from manyway.learners import file_cache
from manyway.learners.engines import ConversionError
from manyway.learners.spec import Learner

GRAPH_ASSET = "openvino-graph"


class OpenVinoEngine:
    def __init__(self, learner: Learner) -> None:
        settings = {
            "PERFORMANCE_HINT": "THROUGHPUT",
            "INFERENCE_PRECISION_HINT": precision_for(learner),
            # Decoding and the other learners share these cores.
            "ENABLE_CPU_PINNING": False,
        }
        compiled = compile_graph(graph_of(learner), settings)
        self._idle: queue.SimpleQueue[openvino.InferRequest] = queue.SimpleQueue()
        for _ in range(compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")):
            self._idle.put(compiled.create_infer_request())

    def run(self, pixels: NDArray[np.uint8]) -> Floats:
        request = self._idle.get()
        try:
            return np.concatenate([request.infer(each[None])[0] for each in pixels])
        finally:
            self._idle.put(request)


def precision_for(learner: Learner) -> str:
    capabilities = _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    return "bf16" if "BF16" in capabilities and learner.spec.half_precision else "f32"


def graph_of(learner: Learner) -> bytes:
    """The learner's graph: its XML, a zero byte, then its weights."""
    if GRAPH_ASSET in learner.assets:
        return learner.assets[GRAPH_ASSET]
    entry = f"{learner.key}-{openvino.__version__.partition('-')[0]}.graph"
    graph = file_cache.recall(entry)
    if graph is None:
        from manyway.learners.engines.conversion import convert

        graph = convert(learner)
        file_cache.keep(entry, graph)
    return graph


def compile_graph(graph: bytes, settings: dict[str, object]) -> openvino.CompiledModel:
    try:
        split = graph.index(b"\0")
        weights = openvino.Tensor(np.frombuffer(graph, np.uint8, offset=split + 1))
        # Other formats that OpenVINO reads can name files to load.
        if not graph.startswith(b"<?xml"):
            raise ValueError("not an OpenVINO graph")
        model = _core().read_model(graph[:split], weights)
        return _core().compile_model(model, "CPU", settings)
    except (RuntimeError, ValueError) as error:
        raise ConversionError(first_line(error)) from error


@cache
def _core() -> openvino.Core:
    return openvino.Core()
