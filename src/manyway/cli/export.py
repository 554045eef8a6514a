from pathlib import Path
from typing import Annotated

import typer

from manyway.cli.options import FalseReject, Force, ModelPath, check_replaceable
from manyway.cli.text import counted, for_terminal
from manyway.rates import FALSE_REJECT


def export(
    model: ModelPath,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .onnx to write.")],
    false_reject: FalseReject = FALSE_REJECT,
    force: Force = False,
) -> None:
    """Write the model as one ONNX graph, from pixels to answers."""
    from manyway.classifier import load
    from manyway.export.writing import check_export, export_onnx

    check_export(output)
    check_replaceable(output, force)
    classifier = load(model)
    export_onnx(classifier, output, false_reject=false_reject)
    classes = counted(len(classifier.classes_), "class")
    megabytes = output.stat().st_size / 1e6
    print(f"Saved {for_terminal(output)}: {classes}, {megabytes:,.1f} MB")
