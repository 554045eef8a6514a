from pathlib import Path
from typing import Annotated

import typer

from manyway.cli.info import print_summary
from manyway.cli.options import (
    Engine,
    Force,
    Images,
    LabelColumn,
    Learners,
    PathColumn,
    Strict,
    check_replaceable,
    labelled,
)
from manyway.cli.text import for_terminal
from manyway.errors import strictly


def fit(
    images: Images,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model to write.")],
    method: Annotated[
        str, typer.Option(help="adaptive, prototypes or simpleshot.")
    ] = "adaptive",
    learners: Learners = None,
    engine: Engine = "auto",
    seed: Annotated[int, typer.Option(min=0, help="Fixes what is held out.")] = 0,
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    strict: Strict = False,
    force: Force = False,
) -> None:
    """Learn classes from labelled pictures, and save a model."""
    from manyway.fitting.fit import fit_model
    from manyway.fitting.summary import summarise
    from manyway.store.model_file import check_destination

    with strictly(strict):
        found = labelled(images, path_column, label_column)
        check_destination(output)
        check_replaceable(output, force)
        model = fit_model(
            found.paths,
            found.labels,
            taxonomy=found.taxonomy,
            method=method,
            pool=learners or None,
            engine=engine,
            seed=seed,
        )
    # Another model may have taken the name meanwhile.
    check_replaceable(output, force)
    model.save(output)
    print(f"Saved {for_terminal(output)}")
    print_summary(summarise(model.contents))
