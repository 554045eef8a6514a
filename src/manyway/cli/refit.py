from pathlib import Path
from typing import Annotated

import typer

from manyway.cli.info import print_summary
from manyway.cli.options import (
    Engine,
    LabelColumn,
    ModelPath,
    PathColumn,
    Strict,
    labelled,
    open_to_change,
)
from manyway.errors import strictly


def refit(
    model: ModelPath,
    images: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[IMAGES...]", help="All the support, to reopen the whole pool."
        ),
    ] = None,
    calibrate: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="IMAGES", help="Labelled field pictures to set confidence."
        ),
    ] = None,
    engine: Engine = "auto",
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    strict: Strict = False,
) -> None:
    """Choose metrics and views again, and recalibrate."""
    from manyway.fitting import editing
    from manyway.fitting.reopening import reopen
    from manyway.fitting.summary import summarise

    opened = open_to_change(model, engine)
    with strictly(strict):
        support, field = (
            labelled(each, path_column, label_column, opened) if each else None
            for each in (images, calibrate)
        )
        if support:
            reopen(opened, support.paths, support.labels, support.taxonomy)
        if field:
            editing.calibrate(opened, field.paths, field.labels)
        if not (support or field):
            editing.refit(opened)
    opened.save(model)
    print_summary(summarise(opened.contents))
