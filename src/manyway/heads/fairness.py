"""Keeping a class of one picture in the running beside classes of twenty."""

import numpy as np

from manyway.arrays import Floats, Ints

# One picture's noise, relative to its class's signal, under a whitened metric.
_NOISE = 0.7
_USUAL_SHOTS = 5


def shot_gain(counts: Ints) -> Floats:
    """What to multiply each class's cosines by.

    A mean of few pictures is part noise, which shortens its cosine to every new
    picture of its class by this factor.
    """
    shortening = (1 + _NOISE / counts) / (1 + _NOISE / _USUAL_SHOTS)
    return np.sqrt(shortening).astype(np.float32)
