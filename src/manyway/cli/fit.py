from pathlib import Path
from typing import Annotated

import typer

from manyway.cli.info import print_summary
from manyway.cli.options import Engine, Force, Images, Learners, check_replaceable
from manyway.cli.text import for_terminal


def fit(
    images: Images,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model to write.")],
    method: Annotated[
        str, typer.Option(help="adaptive, prototypes or simpleshot.")
    ] = "adaptive",
    learners: Learners = None,
    engine: Engine = "auto",
    seed: Annotated[int, typer.Option(min=0, help="Fixes what is held out.")] = 0,
    force: Force = False,
) -> None:
    """Learn classes from labelled pictures, and save a model."""
    from manyway.fitting.fit import fit_model
    from manyway.fitting.summary import summarise
    from manyway.images.labelled import find_labelled
    from manyway.store.writing import check_destination

    found = find_labelled(images)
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
    model.save(output)
    print(f"Saved {for_terminal(output)}")
    print_summary(summarise(model.contents))
