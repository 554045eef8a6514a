"""Turning a learner's graph into an int8 one, with NNCF."""

from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO

import nncf
import numpy as np
import openvino
from nncf.quantization.advanced_parameters import AdvancedQuantizationParameters
from PIL import Image, ImageDraw
from sklearn.datasets import load_sample_images

from manyway.images.decode import square_pixels
from manyway.learners.engines.graphs import read_graph, write_graph
from manyway.learners.hush import quietly

_PICTURES = 24


def quantise(graph: bytes, size: int) -> bytes:
    """Calibrated on no user's pictures, so one graph serves every task."""
    samples = [square_pixels(each, size)[None] for each in _calibration_pictures()]
    model = read_graph(graph)
    nncf.disable_logging()
    with quietly(), redirect_stdout(StringIO()):
        model = nncf.quantize(
            model,
            nncf.Dataset(samples),
            model_type=nncf.ModelType.TRANSFORMER,
            subset_size=len(samples),
            ignored_scope=nncf.Scope(
                types=["ScaledDotProductAttention"],
                names=[op.friendly_name for op in model.get_ops() if _narrows(op)],
                validate=False,
            ),
            advanced_parameters=AdvancedQuantizationParameters(
                # Processors without VNNI overflow on full weights, and would disagree.
                overflow_fix=nncf.OverflowFix.ENABLE
            ),
        )
    return write_graph(model)


def _narrows(op: openvino.Node) -> bool:
    """Whether it is a product that pools patches, or an MLP's second layer.

    Pooling is little of the work. Those layers see outliers, and in int8 they halve the
    cosine of DINOv2's features to their f32 selves.
    """
    if op.get_type_name() != "MatMul":
        return False
    left, result = op.input_value(0).shape, op.output(0).shape
    pools = op.input_value(0).get_node().get_type_name() == "Constant"
    return pools or left[-1] > result[-1]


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
