"""Rewriting the matrix products of a graph's linear layers, to the same result."""

import numpy as np
import openvino
from openvino import opset13 as ops

_LEAST_PEAK = np.float32(1e-6)


def linear_layers(model: openvino.Model) -> list[openvino.Node]:
    """The products of (1, tokens, inputs) with (outputs, inputs)."""
    return [
        node
        for node in model.get_ordered_ops()
        if node.get_type_name() == "MatMul"
        and [len(each.partial_shape) for each in node.input_values()] == [3, 2]
        and node.get_transpose_b()
        and not node.get_transpose_a()
    ]


def as_convolution(layer: openvino.Node) -> None:
    """With AVX2 alone, OpenVINO's int8 convolutions run twice as fast as its products.

    In f32, they share one picture among cores better.
    """
    tokens, weights = layer.input_values()
    column = ops.transpose(ops.unsqueeze(tokens, 2), [0, 3, 1, 2])
    filters = ops.unsqueeze(weights, [2, 3])
    result = ops.convolution(column, filters, [1, 1], [0, 0], [0, 0], [1, 1])
    rows = ops.squeeze(ops.transpose(result, [0, 2, 3, 1]), 2)
    layer.output(0).replace(rows.output(0))


def scale_each_token(layer: openvino.Node) -> None:
    """Divide each token by its own peak, and multiply the product by it.

    One range in int8 then suits every token, however large a few of them are.
    """
    tokens, users = layer.input_value(0), layer.output(0).get_target_inputs()
    peaks = ops.maximum(ops.reduce_max(ops.abs(tokens), [2], True), _LEAST_PEAK)
    scaled = ops.multiply(tokens, ops.divide(np.float32(1), peaks))
    layer.input(0).replace_source_output(scaled.output(0))
    restored = ops.multiply(layer, peaks)
    for user in users:
        user.replace_source_output(restored.output(0))
