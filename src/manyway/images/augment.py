"""Stand-ins for the second, third and fourth photo that nobody took."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageEnhance, ImageOps, ImageStat

AUGMENTATIONS = 3
_WORKING_SIZE = 256
_CELLS = 3


def augmented(image: Image.Image, index: int, digest: bytes) -> Image.Image:
    """Copy number ``index`` of an RGB picture, fixed by its digest; 0 is itself."""
    if index == 0:
        return image
    random = np.random.default_rng([index, *digest[:8]])
    image = image.resize((_WORKING_SIZE, _WORKING_SIZE), Image.Resampling.BICUBIC)
    image = _warp(image, random, zoom=0.75 if index % 2 else 1.0)
    if index == 3:
        image = ImageOps.mirror(image)
    # Hue is left alone: it often is what tells classes apart.
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast):
        image = enhancer(image).enhance(random.uniform(0.85, 1.15))
    return image


def _warp(image: Image.Image, random: np.random.Generator, zoom: float) -> Image.Image:
    """Zoom, turn, shear and shift, then bend: another viewpoint, or another hand."""
    steps = np.linspace(-0.5, 0.5, _CELLS + 1)
    grid = np.stack(np.meshgrid(steps, steps), axis=-1)
    angle = random.uniform(-0.2, 0.2)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    moved = grid @ (zoom * turn + random.uniform(-0.1, 0.1, (2, 2)))
    moved += random.uniform(-0.06, 0.06, 2) + random.normal(0, 0.025, grid.shape)
    target = np.rint((grid + 0.5) * _WORKING_SIZE).astype(int)
    source = (moved + 0.5) * _WORKING_SIZE
    mesh = [
        (
            (*target[row, column].tolist(), *target[row + 1, column + 1].tolist()),
            _corners(source, row, column),
        )
        for row in range(_CELLS)
        for column in range(_CELLS)
    ]
    return image.transform(
        image.size,
        Image.Transform.MESH,
        mesh,
        Image.Resampling.BILINEAR,
        fillcolor=tuple(ImageStat.Stat(image).median),
    )


def _corners(points: NDArray[np.float64], row: int, column: int) -> list[float]:
    """A cell's corners, anticlockwise from the top left, as Pillow wants them."""
    rows, columns = (
        [row, row + 1, row + 1, row],
        [column, column, column + 1, column + 1],
    )
    return points[rows, columns].ravel().tolist()
