import zipfile
from pathlib import Path
from typing import Annotated

import typer

from manyway.cli.options import (
    Engine,
    Force,
    LabelColumn,
    Learners,
    PathColumn,
    Paths,
    check_replaceable,
    labelled,
)
from manyway.cli.text import for_terminal
from manyway.errors import ManywayError
from manyway.files import check_writable


def embed(
    paths: Paths,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .npz to write.")],
    learners: Learners = None,
    engine: Engine = "auto",
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    force: Force = False,
) -> None:
    """Write pictures' features to a NumPy file."""
    from manyway.fitting import embedding
    from manyway.images.folders import Listing
    from manyway.images.labelled import is_table
    from manyway.learners.extractor import Extractor
    from manyway.learners.feature_file import write_features
    from manyway.learners.pool import as_backbones, resolve_all
    from manyway.workers import joined

    pictures: list[Path] = []
    for path in paths:
        if is_table(path):
            pictures += labelled([path], path_column, label_column).paths
        else:
            pictures += Listing([path])
    check_writable(output)
    if output.exists() and output.stat().st_size and not zipfile.is_zipfile(output):
        raise ManywayError(f"{output}: exists and is not an .npz. Choose another name.")
    check_replaceable(output, force)
    pool = resolve_all(as_backbones(learners or None))
    with joined() as workers:
        features, digests = embedding.embed(pictures, pool, Extractor(engine, workers))
    if workers.leads:
        views = embedding.view_columns(pool)
        write_features(output, pictures, digests, features, pool, views)
        count, width = features.shape
        print(
            f"Saved {for_terminal(output)}: {count:,} pictures, {width:,} features each"
        )
