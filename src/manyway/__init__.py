"""Learn many picture classes from a few examples each."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from manyway.errors import ManywayError, ManywayWarning
from manyway.threads import set_threads

# These libraries read their switch on import, so it is set before any module can
# import them.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from manyway.classifier import Classifier, load
    from manyway.embedder import Embedder
    from manyway.export.writing import export_onnx
    from manyway.fitting.answers import Identification
    from manyway.heads.estimator import AdaptiveHead, PrototypeHead, SimpleShotHead
    from manyway.learners.pool import Backbone
    from manyway.report.page import write_report

__all__ = [
    "AdaptiveHead",
    "Backbone",
    "Classifier",
    "Embedder",
    "Identification",
    "ManywayError",
    "ManywayWarning",
    "PrototypeHead",
    "SimpleShotHead",
    "export_onnx",
    "load",
    "set_threads",
    "write_report",
]

# Loaded on first use: scikit-learn alone would add a second to `manyway --help`.
_HOMES = {
    "AdaptiveHead": "manyway.heads.estimator",
    "Backbone": "manyway.learners.pool",
    "Classifier": "manyway.classifier",
    "Embedder": "manyway.embedder",
    "Identification": "manyway.fitting.answers",
    "PrototypeHead": "manyway.heads.estimator",
    "SimpleShotHead": "manyway.heads.estimator",
    "export_onnx": "manyway.export.writing",
    "load": "manyway.classifier",
    "write_report": "manyway.report.page",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'manyway' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
