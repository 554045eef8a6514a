"""Turning a torch network into an OpenVINO graph, and checking the result."""

import tempfile
import warnings
from pathlib import Path

import openvino
import torch

from manyway.arrays import unit
from manyway.errors import first_line
from manyway.learners.building import build_network
from manyway.learners.engines import ConversionError
from manyway.learners.network import probe_pixels
from manyway.learners.spec import Learner


def convert(learner: Learner) -> bytes:
    network = build_network(learner)
    example = torch.from_numpy(probe_pixels(learner.spec.size))
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            traced = torch.jit.trace(network, example, check_trace=False)
            model = openvino.convert_model(
                traced, example_input=example, input=list(example.shape)
            )
            compiled = openvino.compile_model(
                model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
            )
            # Tracing freezes whatever a module computes outside torch, so try it on
            # another picture.
            other = probe_pixels(learner.spec.size, seed=1)
            converted = compiled(other)[0]
    except Exception as error:
        raise ConversionError(first_line(error)) from error
    if not abs(unit(converted) - unit(network.features(other))).max() < 1e-3:
        raise ConversionError("the converted graph gives other features")
    with tempfile.TemporaryDirectory() as folder:
        xml = Path(folder, "graph.xml")
        openvino.save_model(model, xml, compress_to_fp16=False)
        return xml.read_bytes() + b"\0" + xml.with_suffix(".bin").read_bytes()
