"""Features as one array, for users' own heads."""

from collections.abc import Sequence

import numpy as np

from manyway.arrays import Floats
from manyway.errors import PictureError
from manyway.fitting.views import views_of
from manyway.images.pictures import Source, describe
from manyway.learners.extractor import Extractor
from manyway.learners.spec import Learner
from manyway.progress import track


def embed(
    sources: Sequence[Source],
    learners: Sequence[Learner],
    extractor: Extractor,
    dtype: str = "float16",
    augmentation: int = 0,
) -> tuple[Floats, list[bytes]]:
    """Each picture's row and digest; a picture that cannot be read is an error."""
    digests = []
    features = np.empty(
        (len(sources), sum(each.spec.width for each in learners)), dtype
    )
    stream = extractor.stream(sources, learners, augmentation=augmentation)
    description = f"Embedding copy {augmentation}" if augmentation else "Embedding"
    for row, each in enumerate(track(stream, description, len(sources))):
        if each.error:
            raise PictureError(f"{describe(sources[row], row)}: {each.error}")
        features[row] = np.concatenate(each.features)
        digests.append(each.digest)
    return features, digests


def view_columns(learners: Sequence[Learner]) -> dict[str, list[tuple[int, int]]]:
    """Where each ``learner/view`` lies among ``embed``'s columns."""
    offsets, offset = {}, 0
    for learner in learners:
        offsets[learner.spec.name], offset = offset, offset + learner.spec.width
    return {
        f"{view.learner}/{view.name}": [
            (offsets[view.learner] + start, offsets[view.learner] + stop)
            for start, stop in view.parts
        ]
        for view in views_of(learners)
    }
