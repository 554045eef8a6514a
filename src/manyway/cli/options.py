"""Arguments that several commands share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from manyway.errors import ManywayError

if TYPE_CHECKING:
    from manyway.fitting.model import Model
    from manyway.images.labelled import Labelled

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Images = Annotated[
    list[Path],
    typer.Argument(
        metavar="IMAGES...",
        help="Folders of class folders, or tables of path and label.",
    ),
]
Paths = Annotated[
    list[Path],
    typer.Argument(metavar="PATH...", help="Pictures, or folders to search for them."),
]
Learners = Annotated[
    list[str] | None,
    typer.Option(
        "--learner",
        metavar="NAME[@SIZE]",
        help="A timm name or a folder of weights. Repeat it for a pool.",
    ),
]
Domains = Annotated[
    list[str] | None,
    typer.Option(
        "--domain",
        metavar="[NAME=]IMAGES",
        help="A labelled collection. Repeat it for more; those of one name are joined.",
    ),
]
Engine = Annotated[str, typer.Option(help="auto, openvino or torch.")]
Seed = Annotated[int, typer.Option(min=0, help="Fixes all that is drawn at random.")]
BASE_OPTION = typer.Option(
    metavar="IMAGES|NAMES.txt", help="The classes that the backbone was trained on."
)
Base = Annotated[Path | None, BASE_OPTION]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier output.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Strict = Annotated[
    bool, typer.Option("--strict", help="Stop rather than go on without a picture.")
]
PathColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="A label table's column of paths.")
]
LabelColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="A label table's column of labels.")
]
FalseReject = Annotated[
    float,
    typer.Option(help="The share of enrolled classes' pictures to call unknown."),
]
Coverage = Annotated[
    float,
    typer.Option(help="The share of shortlists that should hold the right class."),
]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Write a page about it too.")
]


def labelled(
    images: list[Path],
    path_column: str | None,
    label_column: str | None,
    model: Model | None = None,
) -> Labelled:
    """With a ``model``, folders are named as its classes are."""
    from manyway.fitting.labels import Names
    from manyway.images.labelled import find_labelled
    from manyway.images.tables import Columns

    known = Names(model.contents).spelt if model else ()
    return find_labelled(images, known, Columns(path_column, label_column))


def domains(
    given: list[str], path_column: str | None, label_column: str | None
) -> dict[str, Labelled]:
    """Read ``--domain`` options; those of one name are one collection."""
    inputs: dict[str, list[Path]] = {}
    for each in given:
        name, equals, path = each.partition("=")
        if not equals or Path(each).exists():
            name, path = Path(each).resolve().stem, each
        inputs.setdefault(domain_name(name), []).append(Path(path))
    return {k: labelled(each, path_column, label_column) for k, each in inputs.items()}


def domain_name(name: str) -> str:
    """Checked, since it names a folder."""
    if not re.fullmatch(r"\w[\w. -]*", name):
        raise ManywayError(
            f"{name!r} cannot name a domain. Give NAME=IMAGES, with a name of "
            "letters, digits, spaces, dots and dashes."
        )
    return name


def open_to_change(path: Path, engine: str = "auto") -> Model:
    from manyway.fitting.model import Model
    from manyway.store.model_file import check_destination

    model = Model.load(path, engine)
    check_destination(path)
    return model


def check_replaceable(output: Path, force: bool) -> None:
    if output.exists() and output.stat().st_size and not force:
        raise ManywayError(f"{output}: already exists. Add --force to replace it.")
