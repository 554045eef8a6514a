"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from manyway.errors import ManywayError

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
Images = Annotated[
    list[Path],
    typer.Argument(
        metavar="IMAGES...", help="Folders of class folders, or CSVs of path and label."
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
Engine = Annotated[str, typer.Option(help="auto, openvino or torch.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an earlier output.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def expand(paths: list[Path]) -> list[Path]:
    """The files named, and the pictures below the folders named."""
    from manyway.images.folders import pictures_in

    found = []
    for path in paths:
        if not path.exists():
            raise ManywayError(f"{path}: no such file or folder.")
        found += pictures_in(path) if path.is_dir() else [path]
    return found


def check_replaceable(output: Path, force: bool) -> None:
    if output.exists() and output.stat().st_size and not force:
        raise ManywayError(f"{output}: already exists. Add --force to replace it.")
