"""Labelled pictures from folders of class folders and from label tables."""

import csv
import os
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from manyway.errors import ManywayError, warn
from manyway.images.folders import no_pictures, walk

# A class's place: the folders from the root down to its own.
Place = tuple[str, ...]


@dataclass
class Labelled:
    """Pictures with their labels, and the folders above each class."""

    paths: list[Path] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    taxonomy: dict[str, Place] = field(default_factory=dict)


def find_labelled(
    inputs: Iterable[str | os.PathLike[str]], known: Collection[str] = ()
) -> Labelled:
    """Gather pictures from folders and CSV tables.

    ``known`` holds a model's labels. A folder that matches one takes that name, so a
    part of a collection is named as the whole was.
    """
    listings = [_read(Path(given)) for given in inputs]
    by_path = any(
        len({place[-1] for place in listing}) < len(listing) for listing in listings
    )
    found = Labelled()
    for listing in listings:
        for place, pictures in listing.items():
            whole = "/".join(place)
            names = [whole] if by_path else [place[-1], whole]
            label = next((name for name in names if name in known), names[0])
            found.paths += pictures
            found.labels += [label] * len(pictures)
            found.taxonomy.setdefault(label, place[:-1])
    return found


def _read(path: Path) -> dict[Place, list[Path]]:
    if path.is_dir():
        return _read_folder(path)
    if not path.exists():
        raise ManywayError(f"{path}: no such file or folder.")
    if path.suffix.lower() == ".csv":
        return _read_table(path)
    raise ManywayError(
        f"{path}: expected a folder of class folders, or a CSV of path and label."
    )


def _read_folder(root: Path) -> dict[Place, list[Path]]:
    folders = dict(walk(root))
    if not any(folders.values()):
        raise no_pictures(root)
    loose = folders.pop(root, [])
    if not any(folders.values()):
        raise ManywayError(
            f"{root}: its pictures are in no class folder. Make one folder a class, "
            "and give the folder that holds them."
        )
    if loose:
        warn(f"{root}: left out {len(loose)} in no class folder, such as {loose[0]}.")
    listing: dict[Place, list[Path]] = {}
    for folder, pictures in folders.items():
        if pictures:
            place = tuple(map(_as_label, folder.relative_to(root).parts))
            listing.setdefault(place, []).extend(pictures)
        else:
            warn(f"{folder}: holds no pictures, so it is not a class.")
    splits = {place[0].lower() for place in listing if len(place) > 1}
    if "train" in splits and splits & {"test", "val", "valid", "validation"}:
        raise ManywayError(
            f"{root}: holds a training and a test split. Give one of those folders."
        )
    return listing


def _read_table(table: Path) -> dict[Place, list[Path]]:
    listing: dict[Place, list[Path]] = {}
    try:
        with table.open(newline="", encoding="utf-8-sig") as lines:
            rows = csv.DictReader(lines, restval="", skipinitialspace=True)
            rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or []]
            if not {"path", "label"} <= set(rows.fieldnames):
                raise ManywayError(
                    f"{table}: its first line must name the comma-separated columns "
                    f"path and label; got {rows.fieldnames}."
                )
            for row in rows:
                path, label = row["path"].strip(), row["label"].strip()
                if None in row or bool(path) != bool(label):
                    raise ManywayError(
                        f"{table}, line {rows.line_num}: expected one path and one "
                        "label. Quote any that holds a comma."
                    )
                if path:
                    place = (_as_label(label),)
                    listing.setdefault(place, []).append(table.parent / path)
    except (UnicodeDecodeError, csv.Error) as error:
        raise ManywayError(f"{table}: not a CSV in UTF-8 ({error}).") from error
    if not listing:
        raise ManywayError(f"{table}: lists no pictures.")
    return listing


def _as_label(name: str) -> str:
    # macOS spells accents apart; a name in no encoding must still be printable.
    return unicodedata.normalize("NFC", printable(name))


def printable(name: str) -> str:
    """Escape the bytes of a file name that are not UTF-8."""
    return name.encode(errors="backslashreplace").decode()
