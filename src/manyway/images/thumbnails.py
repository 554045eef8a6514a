"""The small pictures that a model keeps for people to look at."""

from io import BytesIO

import numpy as np
from PIL import Image

from manyway.images.decode import decode, square_pixels

THUMBNAIL_SIZE = 96


def thumbnail(image: Image.Image) -> bytes:
    """A small JPEG with none of the original's metadata."""
    scale = min(THUMBNAIL_SIZE / max(image.size), 1)
    width, height = (max(round(side * scale), 1) for side in image.size)
    small = image.resize((width, height), Image.Resampling.BILINEAR)
    small.info = {}
    encoded = BytesIO()
    small.save(encoded, "JPEG", quality=70, optimize=True)
    return encoded.getvalue()


def same_pixels(first: bytes, second: bytes) -> bool:
    """Whether two thumbnails differ by no more than saving a picture again would."""
    one, other = (
        square_pixels(decode(each, THUMBNAIL_SIZE), 32).astype(np.float32)
        for each in (first, second)
    )
    return bool((one - other).std() <= 0.08 * one.std())
