"""The commands that change classes and pictures by name."""

from typing import Annotated

import typer

from manyway.cli.options import (
    Engine,
    Images,
    LabelColumn,
    ModelPath,
    PathColumn,
    Strict,
    labelled,
    open_to_change,
)
from manyway.cli.text import counted, for_terminal
from manyway.errors import ManywayError, UnlabelledError, strictly

_PICTURE_HELP = "A support picture: its file, its path when added, or its id."


def add(
    model: ModelPath,
    images: Images,
    label: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Take IMAGES as pictures of this one class."),
    ] = None,
    engine: Engine = "auto",
    path_column: PathColumn = None,
    label_column: LabelColumn = None,
    strict: Strict = False,
) -> None:
    """Enrol more pictures, in new classes or old."""
    from manyway.fitting import editing
    from manyway.images.folders import Listing

    opened = open_to_change(model, engine)
    with strictly(strict):
        if label is None:
            try:
                found = labelled(images, path_column, label_column, opened)
            except UnlabelledError as error:
                raise ManywayError(f"{error} For one class, give --label.") from error
            added = editing.add(opened, found.paths, found.labels, found.taxonomy)
        else:
            paths = list(Listing(images))
            added = editing.add(opened, paths, [label] * len(paths))
    opened.save(model)
    repeats = f"; {added.repeats:,} already there" if added.repeats else ""
    new = counted(added.classes, "new class")
    print(f"Added {counted(added.pictures, 'picture')} and {new}{repeats}")


def remove(
    model: ModelPath,
    labels: Annotated[
        list[str] | None, typer.Argument(metavar="LABEL...", help="Classes to remove.")
    ] = None,
    pictures: Annotated[
        list[str] | None,
        typer.Option(
            "--picture",
            metavar="PICTURE",
            help=f"{_PICTURE_HELP} With a LABEL, it leaves only that class.",
        ),
    ] = None,
) -> None:
    """Erase classes, or single pictures, from a model."""
    from manyway.fitting import editing

    if not (labels or pictures) or (pictures and len(labels or ()) > 1):
        raise ManywayError("give classes, or --picture with at most one class.")
    opened = open_to_change(model)
    before = len(opened.contents.classes)
    if pictures:
        count = editing.remove_pictures(opened, pictures, *labels or ())
    else:
        count = editing.remove(opened, labels or ())
    classes = counted(before - len(opened.contents.classes), "class")
    opened.save(model)
    print(f"Removed {counted(count, 'picture')} and {classes}")


def rename(
    model: ModelPath,
    old: Annotated[str, typer.Argument(metavar="OLD")],
    new: Annotated[str, typer.Argument(metavar="NEW")],
    merge: Annotated[
        bool, typer.Option("--merge", help="NEW may exist, and takes OLD's pictures.")
    ] = False,
) -> None:
    """Give a class another name."""
    from manyway.fitting import editing

    opened = open_to_change(model)
    editing.rename(opened, old, new, merge)
    opened.save(model)
    print(for_terminal(f"{old} is now {new}"))


def relabel(
    model: ModelPath,
    pictures: Annotated[
        list[str], typer.Argument(metavar="PICTURE...", help=_PICTURE_HELP)
    ],
    label: Annotated[str, typer.Option(metavar="NAME", help="The class, old or new.")],
) -> None:
    """Move support pictures to another class."""
    from manyway.fitting import editing

    opened = open_to_change(model)
    count = editing.relabel(opened, pictures, label)
    opened.save(model)
    print(for_terminal(f"Moved {counted(count, 'picture')} to {label}"))
