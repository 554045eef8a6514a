"""Finding picture files below a folder."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from manyway.errors import ManywayError, leave_out, some_of, warn
from manyway.images.decode import looks_like_picture

SUFFIXES = frozenset(
    {
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif"),
        *(".heic", ".heif", ".hif", ".tif", ".tiff", ".bmp", ".gif"),
        *(".ppm", ".pgm", ".pbm", ".pnm"),
    }
)
# Pictures to their owners, so each is found and then refused by name.
OTHER_PICTURE_SUFFIXES = frozenset(
    {
        *(".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2"),
        *(".srw", ".jxl", ".jp2", ".psd", ".svg", ".tga", ".exr", ".dcm"),
    }
)
# What operating systems and NAS drives leave behind, besides names with a dot in front.
_LITTER = frozenset(
    {
        *("__macosx", "@eadir", "#recycle", "$recycle.bin", "lost+found", "icon\r"),
        *("system volume information", "thumbs.db", "ehthumbs.db", "desktop.ini"),
    }
)


@dataclass
class Folder:
    """The names in one folder, sorted. ``fault`` says why it could not be listed."""

    path: Path
    pictures: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    fault: str | None = None


def walk(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Folder]:
    """Yield this folder, then each below it. Links are followed, except back up."""
    real = path.resolve()
    # A link to a folder above the root would bring in everything beside it.
    if any(each.is_relative_to(real) for each in above):
        return
    folder = _list(path)
    yield folder
    for name in folder.folders:
        yield from walk(path / name, above | {real})


def walk_aloud(root: Path) -> Iterator[Folder]:
    """The folders that can be listed, saying what is passed over."""
    others: list[Path] = []
    for folder in _walk_to_pictures(root):
        if folder.fault and folder.path == root:
            raise ManywayError(f"{root}: {folder.fault}")
        if folder.fault:
            leave_out(f"{folder.path}: {folder.fault}")
        others += [folder.path / name for name in folder.others]
        yield folder
    if others:
        warn(f"passed over files that are not pictures: {some_of(others)}.")


def pictures_in(root: Path) -> Iterator[Path]:
    """Every picture below ``root``, in sorted order; none at all is an error."""
    for folder in walk_aloud(root):
        yield from (folder.path / name for name in folder.pictures)


class Listing:
    """The files named and the pictures below the folders named, found as needed."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._count = self.longest = 0
        for path in paths:
            if not path.exists():
                raise ManywayError(f"{path}: no such file or folder.")
            folders = [Folder(path.parent, [path.name])]
            for folder in _walk_to_pictures(path) if path.is_dir() else folders:
                self._count += len(folder.pictures)
                if name := max(folder.pictures, key=len, default=""):
                    self.longest = max(self.longest, len(str(folder.path / name)))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Path]:
        for path in self._paths:
            yield from pictures_in(path) if path.is_dir() else [path]


def _walk_to_pictures(root: Path) -> Iterator[Folder]:
    empty = True
    for folder in walk(root):
        empty = empty and not (folder.pictures or folder.fault)
        yield folder
    if empty:
        raise ManywayError(
            f"{root}: no pictures found. manyway reads JPEG, PNG, WebP, AVIF, HEIC, "
            "TIFF, BMP, GIF and PPM."
        )


def _list(path: Path) -> Folder:
    folder = Folder(path)
    try:
        with os.scandir(path) as entries:
            for entry in entries:
                if not (entry.name.startswith(".") or entry.name.lower() in _LITTER):
                    _list_for(entry, folder).append(entry.name)
    except OSError as error:
        return Folder(path, fault=f"cannot be listed ({error.strerror}).")
    for names in (folder.pictures, folder.folders, folder.others):
        names.sort()
    return folder


def _list_for(entry: os.DirEntry[str], folder: Folder) -> list[str]:
    suffix = entry.name[entry.name.rfind(".") :].lower()
    named_as_picture = suffix in SUFFIXES or suffix in OTHER_PICTURE_SUFFIXES
    try:
        if entry.is_dir():
            return folder.folders
        # Downloads often lose their suffix, or gain another.
        if not named_as_picture and entry.is_file():
            with Path(entry).open("rb") as file:
                named_as_picture = looks_like_picture(file.read(16))
    except OSError:
        pass  # Judged by its name; reading it will say what is wrong.
    return folder.pictures if named_as_picture else folder.others
