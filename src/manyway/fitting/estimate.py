"""How long a fit that fine-tunes may take, said before it starts."""

from collections.abc import Sequence

from manyway.fitting.methods import Method
from manyway.fitting.tuning import MOST_TAUGHT
from manyway.learners.spec import Learner
from manyway.training.hardware import Hardware
from manyway.training.settings import Tuning

# A network's pace, as a share of a large matrix product's.
_EFFICIENCY = {"cpu": 0.65, "cuda": 0.3, "mps": 0.5}
# Reading and decoding a small picture, and its share of fitting the head.
_SECONDS_A_PICTURE = 0.004
_USUAL_DEPTH = 12


def estimate(
    learners: Sequence[Learner],
    pupil: Learner | None,
    pictures: int,
    method: Method,
    tuning: Tuning,
    engine: str,
) -> str:
    hardware = Hardware.choose(engine)
    pace = hardware.gflops() * _EFFICIENCY[hardware.device]
    top = min(1, tuning.blocks / _USUAL_DEPTH)
    # Forward passes a picture. A literal step has two views, each made twice, and a
    # backward pass that costs two more.
    passes = 8.0 * tuning.steps
    if tuning.is_quick:
        passes = (1 + tuning.copies) * (1 - top) + (3.5 * tuning.epochs + 1) * top
    taught = pictures if method.tuning else min(pictures, MOST_TAUGHT)
    embedding, extra = (
        gflops / pace + pictures * _SECONDS_A_PICTURE
        for gflops in (
            pictures * sum(each.spec.gflops for each in learners),
            (taught * passes + pictures) * pupil.spec.gflops if pupil else 0,
        )
    )
    return (
        f"Estimated time: {_roughly(embedding)} to embed, and up to "
        f"{_roughly(extra)} more to fine-tune."
    )


def _roughly(seconds: float) -> str:
    if seconds < 5400:
        return f"{max(1, round(seconds / 60))} min"
    return f"{seconds / 3600:,.1f} hours"
