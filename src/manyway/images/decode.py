"""The one path from a file's bytes to upright sRGB pixels.

Stored features outlive their pictures. A change here that moves pixels needs a new
``PREPROCESSING`` version in ``learners/spec.py``.
"""

import struct
from io import BytesIO

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import AvifImagePlugin, ExifTags, Image, UnidentifiedImageError

from manyway.errors import PictureError, first_line
from manyway.images.colour import to_eight_bits, to_srgb
from manyway.images.limits import within_limits
from manyway.threads import is_limited

pillow_heif.register_heif_opener()
if is_limited():
    # Each picture already has a thread.
    pillow_heif.options.DECODE_THREADS = AvifImagePlugin.DEFAULT_MAX_THREADS = 1

# Naming the formats keeps Pillow from handing a disguised file to Ghostscript.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "HEIF")

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def detail_for(size: int) -> int:
    """Pixels a side to keep while decoding for a backbone of this input size.

    The margin hides the cheap reduction behind the final, antialiased one. Sizes up
    to 224 share one figure, so the default pool decodes each picture once.
    """
    return max(size, 224) * 3 // 2


def decode(content: bytes | Image.Image, detail: int) -> Image.Image:
    """Return what a viewer shows, as RGB, reduced to no less than ``detail`` a side."""
    try:
        if not isinstance(content, bytes):
            return _as_shown(content, detail)
        with within_limits(
            lambda: Image.open(BytesIO(content), formats=FORMATS)
        ) as image:
            if image.format in {"JPEG", "MPO"}:
                image.draft(None, (detail, detail))
            if image.format == "AVIF":
                return _as_shown(_clean_aperture(image, content), detail)
            return _as_shown(image, detail)
    except PictureError:
        raise
    except UnidentifiedImageError as error:
        cause = (
            "not a picture in a supported format" if content else "the file is empty"
        )
        raise PictureError(f"{cause}.") from error
    except Exception as error:  # Codecs raise every kind of error on damaged files.
        raise PictureError(f"cannot be decoded ({first_line(error)}).") from error


def looks_like_picture(start: bytes) -> bool:
    """Whether a file that begins with these 16 bytes is of a format that we read."""
    Image.init()
    # Text can begin as BMP and PPM files do.
    tests = [Image.OPEN[name][1] for name in FORMATS if name not in {"BMP", "PPM"}]
    return any(test and test(start) is True for test in tests)


def orientation(image: Image.Image) -> int:
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except SyntaxError, struct.error, TypeError, ValueError:
        # Viewers show a picture whose EXIF block is damaged.
        return 1


def square_pixels(image: Image.Image, size: int) -> NDArray[np.uint8]:
    """Resize the whole picture to (size, size, 3): cropping costs accuracy."""
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC))


def _as_shown(image: Image.Image, detail: int) -> Image.Image:
    # First, because loading a TIFF applies its orientation and drops the tag.
    image.load()
    profile = image.info.get("icc_profile")
    turn = _UPRIGHT.get(orientation(image))
    image = to_eight_bits(image)
    if turn is not None:
        image = image.transpose(turn)
    factor = min(image.size) // detail
    return to_srgb(image.reduce(factor) if factor > 1 else image, profile)


def _clean_aperture(image: Image.Image, content: bytes) -> Image.Image:
    """Apply an AVIF's ``clap`` crop, which Pillow leaves out."""
    header = content.partition(b"mdat")[0]
    _, found, fields = header.partition(struct.pack(">I4s", 40, b"clap"))
    if not found:
        return image
    fractions = struct.unpack_from(">8i", fields)
    width, height, right, down = np.divide(fractions[::2], fractions[1::2])
    left = (image.width - width) / 2 + right
    top = (image.height - height) / 2 + down
    box = np.clip([left, top, left + width, top + height], 0, image.size * 2)
    return image.crop(tuple(box))
