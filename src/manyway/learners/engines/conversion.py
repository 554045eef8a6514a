"""Turning a torch network into an OpenVINO graph, and checking the result."""

import openvino
import torch

from manyway.arrays import unit
from manyway.errors import first_line
from manyway.learners.building import build_network
from manyway.learners.engines import ConversionError
from manyway.learners.engines.graphs import write_graph
from manyway.learners.hush import quietly
from manyway.learners.network import probe_pixels
from manyway.learners.spec import Learner
from manyway.threads import thread_count


def convert(learner: Learner) -> bytes:
    network = build_network(learner)
    example = torch.from_numpy(probe_pixels(learner.spec.size))
    try:
        with quietly(), torch.no_grad():
            program = torch.export.export(network, (example,))
            model = openvino.convert_model(program, input=list(example.shape))
            compiled = openvino.compile_model(
                model,
                "CPU",
                {
                    "INFERENCE_PRECISION_HINT": "f32",
                    "INFERENCE_NUM_THREADS": thread_count(),
                },
            )
            # Exporting freezes whatever a module computes outside torch, so try it on
            # another picture.
            other = probe_pixels(learner.spec.size, seed=1)
            converted = compiled(other)[0]
    except Exception as error:
        raise ConversionError(first_line(error)) from error
    if not abs(unit(converted) - unit(network.features(other))).max() < 1e-3:
        raise ConversionError("the converted graph gives other features")
    return write_graph(model)
