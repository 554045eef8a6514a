"""Running a written graph beside the model that it came from."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from manyway.errors import ManywayError, first_line
from manyway.export.graph import input_name
from manyway.heads.state import ScoringState
from manyway.learners.network import FeatureNetwork, probe_pixels

# Not the batch size that the networks were converted at.
_PROBES = 5
# The probability that may move between classes, and the change in familiarity.
_TOLERANCE = 0.01


def run(path: Path, inputs: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
    # On Windows, the environment variable is not read.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Errors are raised too.
    # As bytes: it opens only UTF-8 names, and takes the format from their ending.
    session = onnxruntime.InferenceSession(
        path.read_bytes(), options, ["CPUExecutionProvider"]
    )
    return session.run(None, inputs)


def check_graph(
    path: Path, state: ScoringState, networks: Mapping[str, FeatureNetwork]
) -> None:
    """Refuse a graph that answers otherwise than torch and the state do."""
    pixels = {
        input_name(each.size): np.concatenate(
            [probe_pixels(each.size, seed) for seed in range(_PROBES)]
        )
        for each in networks.values()
    }
    try:
        probabilities, _, familiarity = run(path, pixels)
    except Exception as error:  # ONNX Runtime's errors share no base.
        raise _unfaithful(f"does not run ({first_line(error)})") from error
    wanted_probabilities, wanted_familiarity = state.score(
        {
            name: network.features(pixels[input_name(network.size)])
            for name, network in networks.items()
        }
    )
    moved = abs(probabilities - wanted_probabilities).sum(axis=1) / 2
    if not (moved < _TOLERANCE).all() or not np.allclose(
        familiarity, wanted_familiarity, rtol=_TOLERANCE, atol=_TOLERANCE
    ):
        raise _unfaithful("gives other answers than the model")


def _unfaithful(fault: str) -> ManywayError:
    return ManywayError(
        f"the exported graph {fault}, so it was not kept. Fit again with other "
        "learners."
    )
