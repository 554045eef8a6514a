"""Reading what a method needs from outside the task, into assets for its model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from manyway.errors import ManywayError
from manyway.fitting.embedding import embed
from manyway.fitting.methods import BASE_MEAN, URT_WEIGHTS
from manyway.fitting.requests import Request
from manyway.fitting.views import views_of
from manyway.images.labelled import find_labelled
from manyway.learners.extractor import Extractor
from manyway.learners.pool import Pool
from manyway.learners.spec import Learner

URT_FILE = "urt.safetensors"
_BASE_SAMPLE = 10_000


def read_assets(
    request: Request, pool: Pool, learners: Sequence[Learner], extractor: Extractor
) -> dict[str, bytes]:
    if request.name == "simpleshot" and request.file:
        paths = find_labelled([request.file]).paths
        sample = paths[:: -(-len(paths) // _BASE_SAMPLE)]
        features = views_of(learners)[0].take(embed(sample, learners, extractor)[0])
        return {BASE_MEAN: features.mean(axis=0, dtype=float).astype("<f4").tobytes()}
    if request.name == "urt":
        from manyway.training.urt import read_weights

        path = Path(request.file) if request.file else _beside(pool)
        return {URT_WEIGHTS: read_weights(path, learners)}
    return {}


def _beside(pool: Pool) -> Path:
    for entry in np.ravel(np.array([pool], object)):
        if isinstance(entry, str | Path) and Path(entry, URT_FILE).is_file():
            return Path(entry, URT_FILE)
    raise ManywayError(
        "urt needs the weights that `manyway train urt` makes. Give urt:weights=FILE, "
        f"or keep them as {URT_FILE} in the learners' folder."
    )
