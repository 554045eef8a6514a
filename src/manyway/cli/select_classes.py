from pathlib import Path
from typing import Annotated

import typer

from manyway.cli import options
from manyway.cli.text import counted, for_terminal, print_facts
from manyway.errors import ManywayError
from manyway.files import check_writable


def select_classes(
    domains: options.Domains,
    novel: Annotated[
        Path,
        typer.Option(
            metavar="IMAGES",
            help="The new task's support pictures, or a .txt of class names.",
        ),
    ],
    budget: Annotated[int, typer.Option(help="The most base classes to keep.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The .csv to write.")],
    by: Annotated[str, typer.Option(help="Compare by name or centroid.")] = "name",
    mode: Annotated[str, typer.Option(help="ranking, cover or random.")] = "ranking",
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="For names: a Hugging Face name or a folder. BERT by default.",
        ),
    ] = None,
    learner: Annotated[
        str | None,
        typer.Option(
            metavar="NAME[@SIZE]",
            help="For centroids: a timm name or a folder. DINOv2-S by default.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="For the random mode.")] = 0,
    heat_map: Annotated[
        Path | None,
        typer.Option(metavar="FILE.png", help="Draw what each domain gave."),
    ] = None,
    engine: options.Engine = "auto",
    path_column: options.PathColumn = None,
    label_column: options.LabelColumn = None,
    force: options.Force = False,
) -> None:
    """Choose the base classes most like a new task's, and list their pictures."""
    from manyway.fitting.class_selection import SHARES, select_from
    from manyway.images.labelled import Labelled
    from manyway.images.tables import Columns, read_names, write_table

    given = domains or []
    bases = options.domains(given, path_column, label_column)
    if names := read_names(novel, Columns(path_column, label_column)):
        task = Labelled(labels=names)
    else:
        task = options.labelled([novel], path_column, label_column)
    inputs = [novel, *map(Path, given), *(Path(g.partition("=")[2]) for g in given)]
    _check_output(output, ".csv", inputs, force)
    if heat_map:
        pictures = [path for each in (task, *bases.values()) for path in each.paths]
        _check_output(heat_map, ".png", pictures, force)

    selection = select_from(
        bases,
        task,
        budget,
        by=by,
        mode=mode,
        encoder=encoder,
        learner=learner,
        engine=engine,
        seed=seed,
    )
    written = write_table(output, selection.pictures)
    for each in selection.taken:
        fate = "" if each.kept else ", dropped"
        taken = f"{each.chosen:,} of {counted(each.classes, 'class')}{fate}"
        print_facts([(each.domain, taken)])
    kept = counted(selection.kept, "class")
    print(f"Saved {for_terminal(output)}: {kept}, {counted(written, 'picture')}")
    if heat_map:
        from manyway.report.heat_map import write_heat_map

        title = f"Taken from each domain: {kept}, budget {budget:,}"
        write_heat_map(selection.shares, list(bases), SHARES, title, heat_map)


def _check_output(path: Path, suffix: str, inputs: list[Path], force: bool) -> None:
    if path.suffix.lower() != suffix:
        raise ManywayError(f"{path}: give a name that ends in {suffix}.")
    check_writable(path)
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise ManywayError(f"{path}: is one of the inputs. Choose another name.")
    options.check_replaceable(path, force)
