"""Rewriting parts of an OpenVINO graph, to the same result in less time."""

import math
from functools import cache

import numpy as np
import openvino
from numpy.polynomial import Polynomial, chebyshev
from openvino import opset13 as ops

_LEAST_PEAK = np.float32(1e-6)
# Further from zero, GELU is its input or nothing.
_GELU_REACH, _GELU_TERMS = 4.5, 10


def suit_avx2(model: openvino.Model) -> None:
    for layer in linear_layers(model):
        as_convolution(layer)
    for node in model.get_ordered_ops():
        is_gelu = node.get_type_name() == "Gelu"
        if is_gelu and node.get_attributes()["approximation_mode"] == "ERF":
            as_polynomial(node)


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


def as_polynomial(gelu: openvino.Node) -> None:
    """Quicker than OpenVINO's own GELU, and within 0.00005 of it."""
    given = gelu.input_value(0)
    near = ops.clamp(given, -_GELU_REACH, _GELU_REACH)
    square, (total, *rest) = ops.multiply(near, near), _gelu_coefficients()
    for coefficient in rest:
        total = ops.add(ops.multiply(square, total), coefficient)
    share = ops.add(ops.multiply(near, total), np.float32(0.5))
    gelu.output(0).replace(ops.multiply(given, share).output(0))


@cache
def _gelu_coefficients() -> list[np.float32]:
    """Of (Φ(x) - 1/2) / x in x², highest first, with Φ stretched to 1 at the reach."""
    points = _GELU_REACH * chebyshev.chebpts2(2 * _GELU_TERMS)[_GELU_TERMS:]
    rises = np.array([math.erf(each / 2**0.5) for each in points])
    fitted = Polynomial.fit(points**2, rises / rises[-1] / 2 / points, _GELU_TERMS - 1)
    return list(fitted.convert().coef[::-1].astype(np.float32))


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
