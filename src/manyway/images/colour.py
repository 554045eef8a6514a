"""From any of Pillow's modes to the 8-bit sRGB that a viewer shows."""

from functools import lru_cache
from io import BytesIO

import numpy as np
from PIL import ExifTags, Image, ImageCms

from manyway.errors import PictureError

BACKGROUND = (255, 255, 255)


def to_eight_bits(image: Image.Image) -> Image.Image:
    """Bring an image to L, LA, RGB, RGBA or CMYK without changing its look."""
    if image.mode.startswith(("I", "F")):
        return _scale_deep_grey(image)
    if image.mode == "CMYK":
        return image
    key = image.info.get("transparency")
    if image.mode == "RGB" and isinstance(key, tuple) and max(key) > 255:
        # Pillow cuts a 16-bit PNG's pixels to 8 bits, but not its transparent colour.
        image = image.copy()
        image.info["transparency"] = tuple(level >> 8 for level in key)
    mode = "L" if image.mode in {"1", "L", "LA", "La"} else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return image if image.mode == mode else image.convert(mode)


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Apply the colour profile, then lay any transparency over white."""
    alpha = image.getchannel("A") if image.mode.endswith("A") else None
    if alpha is not None:
        image = image.convert(image.mode[:-1])
    transform = _transform(profile, image.mode) if profile else None
    image = transform.apply(image) if transform else image.convert("RGB")
    if alpha is None:
        return image
    return Image.composite(image, Image.new("RGB", image.size, BACKGROUND), alpha)


def _scale_deep_grey(image: Image.Image) -> Image.Image:
    # Pillow's own conversion clips at 255, which turns these pictures white.
    levels = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    if image.mode == "F" and levels.min() >= 0 and levels.max() <= 1:
        white = 1
    elif image.mode.startswith("I;16") or image.format == "PPM":
        white = 2 ** tags.get(ExifTags.Base.BitsPerSample, (16,))[0] - 1
    else:
        raise PictureError(
            f"its {levels.dtype} values run from {levels.min():g} to "
            f"{levels.max():g} with no stated white. Save it with 8 or 16 bits."
        )
    scaled = np.rint(levels.astype(np.float32) * (255 / white)).astype(np.uint8)
    white_is_zero = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    grey = Image.fromarray(255 - scaled if white_is_zero else scaled)
    if (key := image.info.get("transparency")) is not None:
        grey.putalpha(Image.fromarray(levels != key))
    return grey


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(
            BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except ImageCms.PyCMSError:
        # Viewers, too, ignore a profile that is damaged or made for another mode.
        return None
