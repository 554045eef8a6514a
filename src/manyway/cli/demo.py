import shlex
from pathlib import Path
from typing import Annotated

import typer

from manyway.cli.info import print_summary
from manyway.cli.options import Engine
from manyway.cli.text import for_terminal
from manyway.errors import ManywayError

_MARKER = ".manyway-demo"


def demo(
    folder: Annotated[
        Path, typer.Argument(help="Where to leave the pictures and the model.")
    ] = Path("manyway-demo"),
    classes: Annotated[int, typer.Option(min=2, max=280, help="How many.")] = 240,
    engine: Engine = "auto",
) -> None:
    """Draw character classes, learn them, and compare with plain prototypes."""
    from manyway.benchmark.demo_task import write_demo_task
    from manyway.benchmark.glyphs import SIZE
    from manyway.fitting.answers import Question
    from manyway.fitting.evaluation import evaluate
    from manyway.fitting.fit import fit_model
    from manyway.fitting.summary import summarise
    from manyway.images.labelled import find_labelled
    from manyway.learners.extractor import Extractor
    from manyway.learners.pool import DEFAULT_BACKBONES

    if folder.exists() and any(folder.iterdir()) and not (folder / _MARKER).exists():
        raise ManywayError(f"{folder}: holds other files. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    write_demo_task(folder, classes)
    support = find_labelled([folder / "support"])
    queries = find_labelled([folder / "query"])
    # The pictures are this small, and enlarging them would take four times as long.
    pool = [f"{name}@{SIZE}" for name in DEFAULT_BACKBONES]
    model = fit_model(
        support.paths, support.labels, pool=pool, extractor=Extractor(engine)
    )
    model.save(folder / "demo.mw")
    ours = evaluate(model, queries.paths, queries.labels, Question())
    baseline = fit_model(
        support.paths,
        support.labels,
        method="prototypes",
        pool=pool[0],
        extractor=Extractor(engine),
    )
    plain = evaluate(baseline, queries.paths, queries.labels, Question())

    print_summary(summarise(model.contents))
    print(f"\nOn {ours.images} characters, each in a font its class has not seen:")
    print(f"  plain prototypes  {plain.accuracy:6.1%}")
    print(f"  manyway           {ours.accuracy:6.1%}")
    saved, one, every, page = (
        for_terminal(shlex.quote(str(path)))
        for path in (
            folder / "demo.mw",
            queries.paths[0],
            folder / "query",
            folder / "report.html",
        )
    )
    print("\nTry it:")
    print(f"  manyway predict {saved} {one} --top 3")
    print(f"  manyway evaluate {saved} {every} --report {page}")
