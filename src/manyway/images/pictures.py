"""Pictures as users hand them over: paths, bytes, PIL images and arrays."""

import hashlib
import os
import stat
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from manyway.errors import ManywayError, PictureError, first_line
from manyway.images.decode import orientation
from manyway.images.folders import OTHER_PICTURE_SUFFIXES, pictures_in
from manyway.images.limits import check_bytes, check_pixels

Source = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]
Pictures = Source | Iterable[Source]

_CHANNELS = (1, 3, 4)
# Pillow reads lazily from one file handle, and a list may hold an image twice.
_loading = threading.Lock()


@dataclass(frozen=True, slots=True)
class Content:
    """A picture in memory, not yet decoded, with the SHA-256 that identifies it."""

    data: bytes | Image.Image
    digest: bytes


def as_sources(pictures: Pictures) -> list[Source]:
    """One entry a picture. A folder given alone stands for the pictures below it."""
    if isinstance(pictures, str | os.PathLike):
        path = Path(pictures)
        return list(pictures_in(path)) if path.is_dir() else [pictures]
    if isinstance(pictures, bytes | Image.Image):
        return [pictures]
    if hasattr(pictures, "__array__"):
        return _unstack(np.asarray(pictures))
    if not isinstance(pictures, Iterable):
        raise ManywayError(_wrong_type(pictures))
    return list(pictures)


def path_of(source: Source) -> str | None:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def describe(source: Source, position: int) -> str:
    """How a message names this picture."""
    return path_of(source) or f"picture {position}"


def read(source: Source) -> Content:
    if isinstance(source, str | os.PathLike):
        source = _read_file(Path(source))
    if isinstance(source, bytes | bytearray | memoryview):
        check_bytes(len(source))
        return Content(bytes(source), hashlib.sha256(source).digest())
    if isinstance(source, Image.Image):
        return _from_image(source)
    if hasattr(source, "__array__"):
        return _from_image(_array_image(np.asarray(source)))
    raise PictureError(_wrong_type(source))


def digest_of(source: Source) -> bytes | None:
    """None if the picture cannot be read."""
    try:
        return read(source).digest
    except PictureError:
        return None


def _read_file(path: Path) -> bytes:
    # Most raw files open as TIFFs, which would quietly give their tiny previews.
    if path.suffix.lower() in OTHER_PICTURE_SUFFIXES:
        raise PictureError(f"{path.suffix} files are not read. Export it as a JPEG.")
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise PictureError("not a file.")
        check_bytes(status.st_size)
        return path.read_bytes()
    except PictureError:
        raise
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise PictureError(f"cannot be read ({cause}).") from error


def _from_image(image: Image.Image) -> Content:
    check_pixels(image.width * image.height)
    with _loading:
        try:
            image.load()
        except Exception as error:  # A closed or damaged file, in the codec's words.
            raise PictureError(f"cannot be decoded ({first_line(error)}).") from error
        turn = orientation(image)
    if not all(image.size):
        raise PictureError("it has no pixels.")
    shown_with = [image.info.get(key) for key in ("icc_profile", "transparency")]
    palette = image.getpalette(None)
    digest = hashlib.sha256(
        repr((image.mode, image.size, turn, palette, shown_with)).encode()
    )
    digest.update(image.tobytes())
    return Content(image, digest.digest())


def _unstack(array: NDArray[Any]) -> list[Source]:
    if array.dtype.kind == "S":
        raise ManywayError("a NumPy bytes array drops trailing zeros. Pass a list.")
    if array.dtype.kind in "OU" and array.shape[1:] in {(), (1,)}:
        return array.ravel().tolist()
    if array.ndim == 4 or array.shape == (0,):
        return list(array)
    if array.ndim == 3 and array.shape[2] in _CHANNELS:
        return [array]
    if array.ndim == 3 and array.shape[0] not in _CHANNELS:
        return list(array)
    raise ManywayError(
        f"an array of shape {array.shape} could be one picture or several. Pass a "
        "list of pictures, or an array of shape (pictures, height, width, channels)."
    )


def _array_image(array: NDArray[Any]) -> Image.Image:
    channels_last = array.ndim == 3 and array.shape[2] in _CHANNELS
    if array.ndim != 2 and not (channels_last and array.shape[0] not in _CHANNELS):
        raise PictureError(
            f"the layout of an array of shape {array.shape} is not clear. Pass "
            "(height, width), (height, width, 3 or 4) in RGB order, or a PIL image."
        )
    if array.size == 0:
        raise PictureError("it has no pixels.")
    if array.dtype.kind in "bf" and array.min() >= 0 and array.max() <= 1:
        array = np.rint(array * 255.0).astype(np.uint8)
    if array.dtype != np.uint8:
        raise PictureError(
            f"the range of this {array.dtype} array is not clear. Pass uint8 from 0 "
            "to 255, or floats from 0 to 1."
        )
    return Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array)


def _wrong_type(value: object) -> str:
    return (
        f"expected a path, bytes, a PIL image or an array; got {type(value).__name__}."
    )
