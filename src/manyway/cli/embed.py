import json
import zipfile
from pathlib import Path
from typing import Annotated

import typer

from manyway.cli.options import (
    Engine,
    Force,
    Learners,
    Paths,
    check_replaceable,
    expand,
)
from manyway.cli.text import for_terminal
from manyway.errors import ManywayError
from manyway.files import check_writable, replacing


def embed(
    paths: Paths,
    output: Annotated[Path, typer.Option("--output", "-o", help="The .npz to write.")],
    learners: Learners = None,
    engine: Engine = "auto",
    force: Force = False,
) -> None:
    """Write pictures' features to a NumPy file."""
    import numpy as np

    from manyway.fitting import embedding
    from manyway.images.labelled import find_labelled
    from manyway.learners.extractor import Extractor
    from manyway.learners.pool import as_backbones, resolve_all

    pictures: list[Path] = []
    for path in paths:
        is_table = path.suffix.lower() == ".csv"
        pictures += find_labelled([path]).paths if is_table else expand([path])
    check_writable(output)
    if output.exists() and output.stat().st_size and not zipfile.is_zipfile(output):
        raise ManywayError(f"{output}: exists and is not an .npz. Choose another name.")
    check_replaceable(output, force)
    extractor = Extractor(engine)
    pool = resolve_all(as_backbones(learners or None))
    features = embedding.embed(pictures, pool, extractor)
    with replacing(output) as draft, draft.open("wb") as file:
        np.savez(
            file,
            paths=[str(path) for path in pictures],
            features=features,
            views=json.dumps(embedding.view_columns(pool)),
            learners=[learner.spec.to_json() for learner in pool],
        )
    count, width = features.shape
    print(f"Saved {for_terminal(output)}: {count:,} pictures, {width:,} features each")
