"""OpenVINO graphs as bytes: the XML, a zero byte, then the weights."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import openvino

from manyway.errors import LearnerError, first_line
from manyway.learners import file_cache
from manyway.learners.engines import ConversionError
from manyway.learners.spec import GRAPH_ASSET, Learner

core = cache(openvino.Core)
# Raised when quantisation changes, so that cached graphs are made again.
_QUANTISER = 2


def graph_of(learner: Learner) -> bytes:
    def make() -> bytes:
        from manyway.learners.engines.conversion import convert

        return convert(learner)

    return learner.assets.get(GRAPH_ASSET) or _kept(learner.key, make)


def in_int8(learner: Learner) -> Learner:
    """Another learner, which carries its graph: no two quantisations need agree."""

    def make() -> bytes:
        from manyway.learners.engines.quantisation import quantise

        try:
            return quantise(graph_of(learner), learner.spec.size)
        except (ConversionError, RuntimeError) as error:
            raise LearnerError(
                f"{learner.spec.name}: cannot be made int8 ({first_line(error)})."
            ) from error

    graph = _kept(f"{learner.key}-int8-{_QUANTISER}", make)
    return Learner(replace(learner.spec, quantisation="int8"), {GRAPH_ASSET: graph})


def read_graph(graph: bytes) -> openvino.Model:
    split = graph.index(b"\0")
    weights = openvino.Tensor(np.frombuffer(graph, np.uint8, offset=split + 1))
    # Other formats that OpenVINO reads can name files to load.
    if not graph.startswith(b"<?xml"):
        raise ValueError("not an OpenVINO graph")
    return core().read_model(graph[:split], weights)


def write_graph(model: openvino.Model) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        xml = Path(folder, "graph.xml")
        openvino.save_model(model, xml, compress_to_fp16=False)
        return xml.read_bytes() + b"\0" + xml.with_suffix(".bin").read_bytes()


def _kept(key: str, make: Callable[[], bytes]) -> bytes:
    entry = f"{key}-{openvino.__version__.partition('-')[0]}.graph"
    if (graph := file_cache.recall(entry)) is None:
        file_cache.keep(entry, graph := make())
    return graph
