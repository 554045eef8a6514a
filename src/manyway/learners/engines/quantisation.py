"""Turning a learner's graph into an int8 one, with NNCF."""

from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO

import nncf
import numpy as np
import openvino
from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_images

from manyway.images.decode import square_pixels
from manyway.learners.engines.graphs import read_graph, write_graph
from manyway.learners.engines.rewriting import linear_layers, scale_each_token
from manyway.learners.hush import quietly

_PICTURES = 24


def quantise(graph: bytes, size: int) -> bytes:
    """Calibrated on no user's pictures, so one graph serves every task."""
    samples = [square_pixels(each, size)[None] for each in _calibration_pictures()]
    model = read_graph(graph)
    for layer in linear_layers(model):
        # An MLP's second layer, which sees outliers in a few tokens.
        if layer.input_value(0).shape[-1] > layer.output(0).shape[-1]:
            scale_each_token(layer)
    nncf.disable_logging()
    with quietly(), redirect_stdout(StringIO()):
        model = nncf.quantize(
            model,
            nncf.Dataset(samples),
            model_type=nncf.ModelType.TRANSFORMER,
            subset_size=len(samples),
            ignored_scope=nncf.Scope(
                types=["ScaledDotProductAttention"],
                names=_left_in_float(model),
                validate=False,
            ),
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                # Processors without VNNI overflow on full weights, and would disagree.
                overflow_fix=nncf.OverflowFix.ENABLE,
                # That leaves weights seven bits, too few to take on all the outliers.
                smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(matmul=0.5),
            ),
        )
    return write_graph(model)


def _left_in_float(model: openvino.Model) -> list[str]:
    """The first convolution and the pooling of patches: little work, and sensitive."""
    nodes = model.get_ordered_ops()
    convolutions = [each for each in nodes if each.get_type_name() == "Convolution"]
    pooling = [
        each
        for each in nodes
        if each.get_type_name() == "MatMul"
        and each.input_value(0).get_node().get_type_name() == "Constant"
    ]
    return [each.friendly_name for each in (*convolutions[:1], *pooling)]


def _calibration_pictures() -> Iterator[Image.Image]:
    """Crops of scikit-learn's two photographs in other colours, and scribbles."""
    random, photographs = np.random.default_rng(0), load_sample_images().images
    for turn in range(_PICTURES):
        if turn % 6:
            photograph = photographs[turn % 2][..., random.permutation(3)]
            side = random.integers(64, min(photograph.shape[:2]))
            top, left = (random.integers(edge - side) for edge in photograph.shape[:2])
            yield Image.fromarray(photograph[top : top + side, left : left + side])
        else:
            page = Image.new("RGB", (128, 128), "white")
            strokes = random.integers(16, 112, 14).tolist()
            ImageDraw.Draw(page).line(strokes, "black", 2 + turn // 3)
            yield page
