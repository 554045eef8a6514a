"""The commands that train learners."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from manyway.cli import options
from manyway.cli.options import Domains, Engine, LabelColumn, PathColumn, Seed
from manyway.cli.text import for_terminal
from manyway.errors import ManywayError
from manyway.training.settings import DomainTraining, MetaTraining, Precision

if TYPE_CHECKING:
    from manyway.images.labelled import Labelled
    from manyway.training.loop import History

train = typer.Typer(help="Train learners.", no_args_is_help=True, rich_markup_mode=None)

Folder = Annotated[
    Path, typer.Option("--output", "-o", help="The folder to write, and resume from.")
]
Tables = Annotated[
    list[Path] | None,
    typer.Argument(metavar="[TABLE...]", help="Tables from `select-classes`."),
]
Patience = Annotated[int, typer.Option(help="Validations without a gain to stop at.")]


@train.command()
def meta(
    images: options.Images,
    output: Folder,
    learner: Annotated[
        str, typer.Option(metavar="NAME[@SIZE]", help="The backbone to start from.")
    ] = "vit_small_patch16_224.dino",
    method: Annotated[
        Literal["protonet", "protonet-fix"],
        typer.Option(help="protonet-fix trains at five ways, whatever --ways is."),
    ] = "protonet",
    validation: Annotated[
        Path | None,
        typer.Option(metavar="IMAGES", help="By default, a tenth of the classes."),
    ] = None,
    ways: int = MetaTraining.ways,
    shots: int = MetaTraining.shots,
    queries: int = MetaTraining.queries,
    epochs: int = MetaTraining.epochs,
    episodes: Annotated[int, typer.Option(help="In an epoch.")] = MetaTraining.episodes,
    rate: Annotated[
        float, typer.Option(help="The peak; multiplied by ways / 5.")
    ] = MetaTraining.rate,
    patience: Patience = MetaTraining.patience,
    distance: Literal["cosine", "euclidean"] = MetaTraining.distance,
    precision: Precision = "auto",
    seed: Seed = 0,
    engine: Engine = "auto",
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
) -> None:
    """Meta-train a backbone as ProtoNet, on base classes."""
    from manyway.learners.pool import as_backbones
    from manyway.training.runs import run_meta
    from manyway.workers import joined

    settings = MetaTraining(
        ways=ways,
        fix=method == "protonet-fix",
        shots=shots,
        queries=queries,
        epochs=epochs,
        episodes=episodes,
        rate=rate,
        patience=patience,
        distance=distance,
        precision=precision,
        seed=seed,
    )
    columns = path_column, label_column
    base = options.labelled(images, *columns)
    held = options.labelled([validation], *columns) if validation else None
    backbone, *others = as_backbones(learner)
    if others:
        raise ManywayError(f"{learner}: holds several learners. Name one.")
    with joined() as workers:
        history = run_meta(
            backbone.learner, base, held, settings, output, workers, engine
        )
        _report(output, history)


@train.command()
def domains(
    output: Folder,
    tables: Tables = None,
    given: Domains = None,
    steps: Annotated[
        int | None, typer.Option(help="By default, 100 passes over each domain.")
    ] = None,
    restart: Annotated[
        int | None, typer.Option(help="Steps in a cosine cycle; by default a quarter.")
    ] = None,
    batch: int = DomainTraining.batch,
    rate: float = DomainTraining.rate,
    patience: Patience = DomainTraining.patience,
    size: Annotated[int, typer.Option(min=33, max=1024, help="Pixels a side.")] = 84,
    precision: Precision = "auto",
    seed: Seed = 0,
    engine: Engine = "auto",
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
) -> None:
    """Train a ResNet-18 from scratch for each domain."""
    from manyway.training.runs import run_domains
    from manyway.workers import joined

    settings = DomainTraining(
        steps=steps,
        restart=restart,
        batch=batch,
        rate=rate,
        patience=patience,
        precision=precision,
        seed=seed,
    )
    found = _domains(tables, given, path_column, label_column)
    with joined() as workers:
        for name, history in run_domains(
            found, settings, output, size, workers, engine
        ):
            _report(output / name, history)


@train.command()
def urt(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The .safetensors to write.")
    ],
    tables: Tables = None,
    given: Domains = None,
    learners: options.Learners = None,
    episodes: Annotated[int, typer.Option(min=1)] = 10_000,
    seed: Seed = 0,
    engine: Engine = "auto",
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    force: options.Force = False,
) -> None:
    """Train URT's attention over frozen learners."""
    from manyway.files import check_writable
    from manyway.fitting.urt_training import run_urt
    from manyway.learners.extractor import Extractor
    from manyway.workers import joined

    if output.suffix != ".safetensors":
        raise ManywayError(f"{output}: the name must end in .safetensors.")
    check_writable(output)
    options.check_replaceable(output, force)
    found = _domains(tables, given, path_column, label_column)
    with joined() as workers:
        extractor = Extractor(engine, workers)
        run_urt(found, learners or None, output, episodes, seed, extractor)
        print(f"Saved {for_terminal(output)}")


def _domains(
    tables: list[Path] | None,
    given: list[str] | None,
    path_column: str | None,
    label_column: str | None,
) -> dict[str, Labelled]:
    from manyway.images.labelled import Labelled

    found = options.domains(given or [], path_column, label_column)
    listed = options.labelled(tables or [], path_column, label_column)
    for path, label in zip(listed.paths, listed.labels, strict=True):
        name, slash, _ = label.partition("/")
        if not slash:
            raise ManywayError(
                f"the label {label!r} is not DOMAIN/CLASS. Give a whole collection "
                "with --domain."
            )
        own = found.setdefault(options.domain_name(name), Labelled())
        own.paths.append(path)
        own.labels.append(label)
    if not found:
        raise ManywayError("give a table from `select-classes`, or --domain.")
    return found


def _report(folder: Path, history: History) -> None:
    line = f"Saved {folder}: {history.step:,} steps in {history.seconds:,.0f} s"
    if history.scores:
        step, best = history.best
        line += (
            f"; validation {history.scores[0][1]:.1%}, then {best:.1%} at step {step:,}"
        )
    print(for_terminal(line))
