"""Learners' networks as parts of an ONNX graph."""

from collections.abc import Sequence

import torch
from onnxscript import OpBuilder, ir

from manyway.errors import LearnerError, first_line
from manyway.learners.hush import quietly
from manyway.learners.network import FeatureNetwork
from manyway.learners.spec import Learner

BATCH = "batch"


def check_exportable(learners: Sequence[Learner]) -> None:
    for learner in learners:
        spec = learner.spec
        if spec.quantisation != "none":
            raise LearnerError(
                f"{spec.name}: was fitted in {spec.quantisation}, whose rounding an "
                "ONNX graph would not repeat. Fit again with --preset default, and "
                "export that model."
            )
        if spec.origin == "module" and learner.module is None:
            raise LearnerError(
                f"{spec.name}: exporting needs its torch module, which a model file "
                "does not hold. In Python, call manyway.export_onnx(manyway.load(path, "
                "modules=[module]), output)."
            )


def bytes_of(network: FeatureNetwork) -> int:
    """About what ``add_network`` adds to a file."""
    return sum(each.nbytes for each in (*network.parameters(), *network.buffers()))


def add_network(
    op: OpBuilder, name: str, network: FeatureNetwork, pixels: ir.Value
) -> ir.Value:
    """Add the nodes from ``pixels`` to the features of the learner so named."""
    source, graph = _convert(name, network, op.version), op.builder.graph
    source.inputs[0].replace_all_uses_with(pixels)
    features, nodes = source.outputs.pop(), list(source)
    source.remove(nodes)
    while source.initializers:
        _, weights = source.initializers.popitem()
        # Two learners may be built alike.
        weights.name = f"{weights.name}_{len(graph.initializers)}"
        graph.register_initializer(weights)
    graph.extend(nodes)
    return features


def _convert(name: str, network: FeatureNetwork, opset: int | None) -> ir.Graph:
    # torch takes a batch of one for a constant.
    example = torch.zeros(2, network.size, network.size, 3, dtype=torch.uint8)
    try:
        with quietly():
            program = torch.onnx.export(
                network,
                (example,),
                dynamo=True,
                dynamic_shapes=({0: BATCH},),
                opset_version=opset,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise LearnerError(
            f"{name}: torch cannot convert it to ONNX "
            f"({first_line(error.__cause__ or error)}). Fit again without this learner."
        ) from error
    assert program is not None
    return program.model.graph
