"""How large a picture may be, and decoding large ones without running out of memory."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from PIL import Image

from manyway.errors import PictureError

MOST_PIXELS = 260_000_000
MOST_BYTES = 1_000_000_000
# Larger pictures are decoded one at a time, however many cores there are.
_LARGE = 30_000_000

_one_large = threading.Lock()
_counting = threading.Lock()
_usual_limits: list[int | None] = []


def check_bytes(count: int) -> None:
    if count > MOST_BYTES:
        raise PictureError(
            f"its {count / 1e6:,.0f} MB are past the limit of {MOST_BYTES / 1e6:,.0f}."
        )


def check_pixels(count: int) -> None:
    if count > MOST_PIXELS:
        raise _too_many_pixels()


@contextmanager
def within_limits(open_image: Callable[[], Image.Image]) -> Iterator[Image.Image]:
    """Read a picture's header, and wait until there is room to decode the rest."""
    with _our_limit():
        try:
            image = open_image()
            pixels = image.width * image.height
            check_pixels(pixels)
            with _one_large if pixels > _LARGE else nullcontext(), image:
                yield image
        except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
            raise _too_many_pixels() from error


@contextmanager
def _our_limit() -> Iterator[None]:
    """Pillow's limit is global and below phones' photos, so move it only meanwhile."""
    with _counting:
        _usual_limits.append(Image.MAX_IMAGE_PIXELS)
        Image.MAX_IMAGE_PIXELS = MOST_PIXELS
    try:
        yield
    finally:
        with _counting:
            Image.MAX_IMAGE_PIXELS = _usual_limits.pop()


def _too_many_pixels() -> PictureError:
    return PictureError(
        f"it is past the limit of {MOST_PIXELS // 10**6} megapixels. Reduce it."
    )
