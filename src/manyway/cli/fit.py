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
    Seed,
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
        str,
        typer.Option(
            metavar="NAME[:OPTION=VALUE,...]",
            help="adaptive, protonet, simpleshot, few-shot-baseline, pmf, sha-cpcc, "
            "sha-triplet, as3, sur, urt or all-learners.",
        ),
    ] = "adaptive",
    preset: Annotated[str, typer.Option(help="fast, default or best.")] = "default",
    learners: Learners = None,
    features: Annotated[
        Path | None,
        typer.Option(metavar="FILE.npz", help="What `embed` wrote of these pictures."),
    ] = None,
    engine: Engine = "auto",
    seed: Seed = 0,
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    strict: Strict = False,
    force: Force = False,
) -> None:
    """Learn classes from labelled pictures, and save a model."""
    from manyway.fitting.fit import fit_model
    from manyway.fitting.summary import summarise
    from manyway.learners.extractor import Extractor
    from manyway.learners.feature_file import FeatureFile
    from manyway.store.model_file import check_destination

    with strictly(strict):
        found = labelled(images, path_column, label_column)
        check_destination(output)
        check_replaceable(output, force)
        given = FeatureFile.read(features) if features else None
        model = fit_model(
            found.paths,
            found.labels,
            taxonomy=found.taxonomy,
            method=method,
            preset=preset,
            pool=learners or (given.learners() if given else None),
            extractor=Extractor(engine, given=given),
            seed=seed,
        )
    # Another model may have taken the name meanwhile.
    check_replaceable(output, force)
    model.save(output)
    print(f"Saved {for_terminal(output)}")
    print_summary(summarise(model.contents))
