"""Labelled pictures from folders of class folders and from label tables."""

import os
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from manyway.errors import ManywayError, UnlabelledError, leave_out, some_of
from manyway.images.folders import walk_aloud
from manyway.images.tables import TABLE_SUFFIXES, Columns, read_table

# Folders below the root, outermost first.
Place = tuple[str, ...]

_TRAINING = {"train", "training", "support"}
_TESTING = {"test", "testing", "val", "valid", "validation", "query"}
_USUAL_COLUMNS = Columns()


@dataclass
class Labelled:
    """Pictures with their labels, and the folders above each class."""

    paths: list[Path] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    taxonomy: dict[str, Place] = field(default_factory=dict)
    # Folders that could not be listed, and so may hold any of the classes.
    closed: list[Path] = field(default_factory=list)


def find_labelled(
    inputs: Iterable[str | os.PathLike[str]],
    known: Collection[str] = (),
    columns: Columns = _USUAL_COLUMNS,
) -> Labelled:
    """Gather pictures from folders and label tables.

    ``known`` holds a model's labels. A folder that matches one takes that name, so a
    part of a collection is named as the whole was.
    """
    found = Labelled()
    listings = [_read(Path(given), columns, found.closed) for given in inputs]
    repeated = {name for listing in listings for name in _repeated(listing)}
    by_path = bool(repeated) or 2 * sum("/" in label for label in known) > len(known)
    for listing in listings:
        for place, pictures in listing.items():
            whole, own = "/".join(place), place[-1]
            names = [whole] if own in repeated else [whole, own]
            label = next((n for n in names if n in known), whole if by_path else own)
            found.paths += pictures
            found.labels += [label] * len(pictures)
            found.taxonomy.setdefault(label, place[:-1])
    return found


def is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and path.is_file()


def as_label(name: str) -> str:
    # macOS spells accents apart; a name in no encoding must still be printable.
    return unicodedata.normalize("NFC", printable(name))


def printable(name: str) -> str:
    """Escape the bytes of a file name that are not UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def _repeated(listing: Iterable[Place]) -> set[str]:
    first: dict[str, Place] = {}
    return {each[-1] for each in listing if first.setdefault(each[-1], each) != each}


def _read(path: Path, columns: Columns, closed: list[Path]) -> dict[Place, list[Path]]:
    if path.is_dir():
        return _read_folder(path, closed)
    if not path.exists():
        raise ManywayError(f"{path}: no such file or folder.")
    if path.suffix.lower() == ".npz":
        raise UnlabelledError(
            f"{path}: has no labels. Give the pictures, and this file with --features."
        )
    if not is_table(path):
        raise UnlabelledError(
            f"{path}: expected a folder of class folders, or a CSV of path and label."
        )
    listing: dict[Place, list[Path]] = {}
    for picture, label in read_table(path, columns):
        listing.setdefault((as_label(label),), []).append(picture)
    return listing


def _read_folder(root: Path, closed: list[Path]) -> dict[Place, list[Path]]:
    top, *folders = walk_aloud(root)
    closed += [folder.path for folder in folders if folder.fault]
    listing: dict[Place, list[Path]] = {}
    for folder in folders:
        place = tuple(map(as_label, folder.path.relative_to(root).parts))
        for name in folder.pictures:
            listing.setdefault(place, []).append(folder.path / name)
    if not listing:
        raise UnlabelledError(
            f"{root}: its pictures are in no class folder. Make one folder a class, "
            "and give the folder that holds them."
        )
    _refuse_splits(root, listing)
    if top.pictures:
        loose = [root / name for name in top.pictures]
        leave_out(f"{some_of(loose, 50)}: in no class folder.")
    for folder in folders:
        if not (folder.pictures or folder.folders or folder.fault):
            leave_out(f"{folder.path}: holds no pictures, so it is not a class.")
    return listing


def _refuse_splits(root: Path, places: Collection[Place]) -> None:
    """A training folder of classes beside a test folder is two collections."""
    names: dict[Place, set[str]] = {}
    for place in places:
        for depth, name in enumerate(place):
            names.setdefault(place[:depth], set()).add(name.lower())
    for place in places:
        for depth, name in enumerate(place):
            beside = names[place[:depth]]
            # "train" may be a class like any other, unless splits are all there is.
            is_split = depth < len(place) - 1 or beside <= _TRAINING | _TESTING
            if name.lower() in _TRAINING and is_split and beside & _TESTING:
                raise ManywayError(
                    f"{root.joinpath(*place[:depth])}: holds a training and a test "
                    f"split. Give one of them, such as its {name} folder."
                )
