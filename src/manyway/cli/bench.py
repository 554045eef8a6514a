import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from manyway.cli import options
from manyway.cli.bench_output import print_figures, write_figures
from manyway.cli.options import AsJson, Engine, LabelColumn, PathColumn, Seed
from manyway.errors import ManywayError

if TYPE_CHECKING:
    from manyway.benchmark.cells import Domain
    from manyway.images.labelled import Labelled

_JOURNAL = "episodes.sqlite"


class Sampler(StrEnum):
    fixed = "fixed"
    meta_dataset = "meta-dataset"


def _names(flag: str, text: str) -> Any:
    return typer.Option(flag, metavar="DOMAIN", help=f"With meta-dataset: {text}.")


def bench(
    images: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[IMAGES...]", help="Test classes, as one domain."),
    ] = None,
    domains: options.Domains = None,
    methods: Annotated[
        list[str] | None,
        typer.Option(
            "--method",
            metavar="NAME[:OPTION=VALUE,...]",
            help="Repeat it; differences are from the first. [default: protonet, "
            "simpleshot, adaptive]",
        ),
    ] = None,
    learners: options.Learners = None,
    pools: Annotated[
        list[str] | None,
        typer.Option(
            "--pool",
            metavar="NAME=LEARNER",
            help="Compare pools; repeat a NAME for more learners. One named `all` "
            "gives FKT.",
        ),
    ] = None,
    sampler: Sampler = Sampler.fixed,
    ways: Annotated[str, typer.Option(metavar="N,N,...")] = "5",
    shots: Annotated[str, typer.Option(metavar="N,N,...")] = "5",
    queries: Annotated[int, typer.Option(min=1, help="For each class.")] = 15,
    episodes: Annotated[
        int | None, typer.Option(min=1, help="By default 600, or 80 from 160 ways.")
    ] = None,
    alphabets: Annotated[
        list[str] | None, _names("--alphabets", "draw from one folder at a time")
    ] = None,
    hierarchies: Annotated[
        list[str] | None, _names("--hierarchy", "take all the classes below a folder")
    ] = None,
    base: options.Base = None,
    validation: Annotated[
        Path | None,
        typer.Option(metavar="IMAGES", help="Classes to pick fine-tuning rates on."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="A folder for the JSON and plots, to resume from."
        ),
    ] = None,
    as_json: AsJson = False,
    seed: Seed = 0,
    engine: Engine = "auto",
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
) -> None:
    """Compare methods on the same seeded episodes."""
    from manyway.benchmark.cells import Cell, Domain
    from manyway.benchmark.journal import Journal
    from manyway.benchmark.results import tabulate
    from manyway.benchmark.running import Bench
    from manyway.benchmark.splitting import base_classes
    from manyway.learners.extractor import Extractor
    from manyway.workers import joined

    columns = path_column, label_column
    found = options.domains(domains or [], *columns)
    if images:
        found = {images[0].resolve().stem: options.labelled(images, *columns)} | found
    tested = _tested(found, alphabets or [], hierarchies or [])
    shapes: list[dict[str, int]] = [{}]
    if sampler is Sampler.fixed:
        shapes = [
            {"ways": way, "shots": shot}
            for shot in _numbers("shots", shots, 1)
            for way in _numbers("ways", ways, 2)
        ]
    cells = [
        Cell(domain=domain, queries=queries, episodes=episodes, seed=seed, **shape)
        for domain in tested
        for shape in shapes
    ]
    known = base_classes(base) if base else []
    tryout = None
    if validation:
        tryout = Domain.of("validation", options.labelled([validation], *columns))
    for domain in tested:
        domain.check_novel(known, "base")
        domain.check_novel(tryout.classes if tryout else [], "validation")
    asked = methods or ["protonet", "simpleshot", "adaptive"]
    if base and base.suffix.lower() != ".txt":
        asked = [f"{m}:base={base}" if m == "simpleshot" else m for m in asked]

    with joined() as workers:
        kept = _claim(output) / _JOURNAL if output and workers.leads else None
        results = Bench(
            methods=asked,
            pools=_pools(learners, pools),
            extractor=Extractor(engine, workers),
            journal=Journal(kept),
            validation=tryout,
        ).run(cells)
    if not workers.leads:
        return
    novelness = {d.name: len(d.classes) / len(known) for d in tested if known}
    figures = {"seed": seed, "novelness": novelness, **tabulate(results)}
    if as_json:
        print(json.dumps(figures, indent=2))
    else:
        print_figures(figures)
    if output:
        write_figures(figures, output)


def _tested(
    found: dict[str, Labelled], alphabets: list[str], hierarchies: list[str]
) -> list[Domain]:
    from manyway.benchmark.cells import Domain

    if not found:
        raise ManywayError("give IMAGES, or --domain, to draw episodes from.")
    rules: dict[str, Any] = dict.fromkeys(alphabets, "alphabet")
    rules |= dict.fromkeys(hierarchies, "hierarchy")
    for name in rules.keys() - found.keys():
        raise ManywayError(
            f"no domain is named {name!r}; there are {', '.join(found)}."
        )
    return [Domain.of(k, each, rules.get(k, "uniform")) for k, each in found.items()]


def _numbers(name: str, text: str, least: int) -> list[int]:
    parts = [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() and int(part) >= least for part in parts):
        raise ManywayError(
            f"--{name} takes numbers from {least}, with commas between; got {text!r}."
        )
    return list(dict.fromkeys(map(int, parts)))


def _pools(learners: list[str] | None, given: list[str] | None) -> dict[str, list[str]]:
    pools = {"": learners or []} if learners or not given else {}
    for each in given or []:
        name, _, learner = each.partition("=")
        if not (name and learner):
            raise ManywayError(f"--pool takes NAME=LEARNER; got {each!r}.")
        pools.setdefault(name, []).append(learner)
    return pools


def _claim(folder: Path) -> Path:
    if folder.exists() and any(folder.iterdir()) and not (folder / _JOURNAL).exists():
        raise ManywayError(f"{folder}: holds other files. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder
