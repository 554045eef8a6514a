"""Putting the networks and the scoring together, with what a caller needs to know."""

import json
from collections.abc import Mapping
from importlib.metadata import version

from onnxscript import GraphBuilder, OpBuilder, ir

from manyway.errors import ManywayError
from manyway.export import networks, scoring
from manyway.export.networks import BATCH
from manyway.images.colour import BACKGROUND
from manyway.images.decode import detail_for
from manyway.learners.building import build_network
from manyway.learners.network import FeatureNetwork
from manyway.learners.spec import PREPROCESSING
from manyway.store.contents import Contents

# The oldest that torch writes, so that most runtimes read it.
OPSET, IR_VERSION = 18, 8
# Protobuf stops at 2 GiB; the rest is room for the nodes and the labels.
MOST_BYTES = 2_000_000_000


def input_name(size: int) -> str:
    return f"pixels_{size}"


def empty_graph() -> OpBuilder:
    graph = ir.Graph([], [], nodes=[], opset_imports={"": OPSET}, name="manyway")
    return GraphBuilder(graph).op


def build_networks(contents: Contents) -> dict[str, FeatureNetwork]:
    """The kept learners' networks, unless they and the scoring cannot share a file."""
    networks.check_exportable(contents.kept)
    built, total = {}, scoring.bytes_of(contents.state)
    for learner in contents.kept:
        built[learner.spec.name] = network = build_network(learner)
        if (total := total + networks.bytes_of(network)) > MOST_BYTES:
            raise ManywayError(
                f"this model needs at least {total / 1e9:.1f} GB, and an ONNX file "
                "holds 2 GB. Fit it with fewer or smaller learners, or fewer classes."
            )
    return built


def build_graph(
    contents: Contents, built: Mapping[str, FeatureNetwork], false_reject: float
) -> ir.Model:
    op, state = empty_graph(), contents.state
    # An input for each size: ONNX's Resize does not give Pillow's pixels, and pictures
    # of different shapes could not share a batch.
    pixels = {
        size: op.builder.input(
            input_name(size), ir.DataType.UINT8, ir.Shape([BATCH, size, size, 3])
        )
        for size in sorted({network.size for network in built.values()})
    }
    features = {
        name: networks.add_network(op, name, network, pixels[network.size])
        for name, network in built.items()
    }
    probabilities, familiarity = scoring.score(op, state, features)
    known = op.GreaterOrEqual(familiarity, state.confidence.threshold(false_reject))
    for name, value, dtype, shape in [
        ("probabilities", probabilities, ir.DataType.FLOAT, [len(contents.classes)]),
        ("known", known, ir.DataType.BOOL, []),
        ("familiarity", familiarity, ir.DataType.FLOAT, []),
    ]:
        value.dtype, value.shape = dtype, ir.Shape([BATCH, *shape])
        op.builder.add_output(value, name)
    metadata = {
        "labels": contents.labels.tolist(),
        "false_reject": false_reject,
        "preprocessing": {
            "version": PREPROCESSING,
            "background": BACKGROUND,
            "resample": "bicubic",
            "inputs": {
                input_name(size): {"size": size, "detail": detail_for(size)}
                for size in pixels
            },
        },
    }
    _make_anonymous(op.builder.graph)
    return ir.Model(
        op.builder.graph,
        ir_version=IR_VERSION,
        producer_name="manyway",
        producer_version=version("manyway"),
        metadata_props={key: json.dumps(value) for key, value in metadata.items()},
    )


def _make_anonymous(graph: ir.Graph) -> None:
    """Number the nodes, and drop torch's notes, which hold source lines and paths."""
    for index, node in enumerate(graph.all_nodes()):
        node.name, node.doc_string = f"{node.op_type}_{index}", None
        node.metadata_props.clear()
        for position, value in enumerate(node.outputs):
            if value not in graph.outputs:
                value.name = f"{node.name}_{position}"
        for each in filter(None, (*node.inputs, *node.outputs)):
            each.metadata_props.clear()
