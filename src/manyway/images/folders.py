"""Finding picture files below a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from manyway.errors import ManywayError

SUFFIXES = frozenset(
    {
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif"),
        *(".heic", ".heif", ".hif", ".tif", ".tiff", ".bmp", ".gif"),
        *(".ppm", ".pgm", ".pbm", ".pnm"),
    }
)
# Folders of previews and resource forks that macOS and NAS drives leave behind.
_LITTER = frozenset({"__MACOSX", "@eaDir"})


def pictures_in(root: Path) -> list[Path]:
    """Every picture below ``root``, in sorted order; none at all is an error."""
    found = [path for _, pictures in walk(root) for path in pictures]
    if not found:
        raise no_pictures(root)
    return found


def no_pictures(root: Path) -> ManywayError:
    return ManywayError(
        f"{root}: no pictures found. manyway reads JPEG, PNG, WebP, AVIF, HEIC, "
        "TIFF, BMP, GIF and PPM."
    )


def walk(
    folder: Path, above: frozenset[Path] = frozenset()
) -> Iterator[tuple[Path, list[Path]]]:
    """Yield each folder that holds pictures, or no further folder, with its pictures.

    Links are followed, except those that lead back up.
    """
    real = folder.resolve()
    if real in above:
        return
    with os.scandir(folder) as listing:
        entries = sorted(
            (entry.name, entry.is_dir())
            for entry in listing
            if not entry.name.startswith(".") and entry.name not in _LITTER
        )
    children = [folder / name for name, is_folder in entries if is_folder]
    files = [folder / name for name, is_folder in entries if not is_folder]
    pictures = [path for path in files if path.suffix.lower() in SUFFIXES]
    if pictures or not children:
        yield folder, pictures
    for child in children:
        yield from walk(child, above | {real})
