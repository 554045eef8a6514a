"""Writing the file."""

import os
from pathlib import Path

from sklearn.utils.validation import check_is_fitted

from manyway.classifier import Classifier
from manyway.errors import ManywayError
from manyway.extras import require
from manyway.files import check_writable, replacing
from manyway.fitting.answers import Question
from manyway.rates import FALSE_REJECT


def export_onnx(
    classifier: Classifier,
    path: str | os.PathLike[str],
    *,
    false_reject: float = FALSE_REJECT,
) -> None:
    """Write one ONNX graph from pixels to answers. It replaces only an ONNX file.

    Parameters
    ----------
    false_reject : float, default=0.05
        The share of enrolled classes' pictures that ``known`` may call unknown.
    """
    check_is_fitted(classifier)
    question = Question(false_reject=false_reject)
    check_export(path := Path(path))
    # Late, so that a missing extra is named rather than failing to import.
    from onnxscript import ir

    from manyway.export.checking import check_graph
    from manyway.export.graph import build_graph, build_networks

    contents = classifier.model_.settled()
    networks = build_networks(contents)
    with replacing(path) as draft:
        # Unnamed, so that its memory is free before the check loads it again.
        ir.save(
            build_graph(contents, networks, question.false_reject), draft, "protobuf"
        )
        check_graph(draft, contents.state, networks)


def check_export(path: Path) -> None:
    """Refuse, before the long work, an export that could not end at ``path``."""
    require("export", "onnx", "onnxruntime", "onnxscript")
    from onnx import checker

    check_writable(path)
    if path.exists() and path.stat().st_size:
        try:
            checker.check_model(path.read_bytes())
        except (checker.ValidationError, ValueError) as error:
            raise ManywayError(
                f"{path}: exists and is not an ONNX file. Choose another name."
            ) from error
