"""What a viewer shows is what is classified."""

import struct
from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageCms
from support import difference, encoded, smooth_picture

from manyway.errors import PictureError
from manyway.images.decode import decode, square_pixels
from manyway.images.thumbnails import thumbnail

DETAIL = 336
# How a camera stores an upright array under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "PPM"]
)
def test_each_format_gives_the_picture_back(kind):
    picture = smooth_picture()
    assert difference(decode(encoded(picture, kind), DETAIL), picture) < 6


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
@pytest.mark.parametrize("orientation", STORED)
def test_orientation_is_applied_once(kind, orientation):
    upright = smooth_picture()
    exif = Image.Exif()
    exif[274] = orientation
    stored = Image.fromarray(STORED[orientation](np.asarray(upright)))
    content = encoded(stored, kind, exif=exif.tobytes())
    assert difference(decode(content, DETAIL), upright) < 6
    assert difference(decode(Image.open(BytesIO(content)), DETAIL), upright) < 6


def test_damaged_exif_and_profile_are_ignored():
    picture = smooth_picture()
    content = encoded(picture, "PNG", exif=b"Exif\0\0junk", icc_profile=b"junk")
    assert difference(decode(content, DETAIL), picture) == 0


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_are_scaled_not_clipped(kind):
    grey = smooth_picture().convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    assert difference(decode(encoded(deep, kind), DETAIL), grey.convert("RGB")) == 0


def test_float_tiff_needs_a_known_range():
    levels = np.asarray(smooth_picture().convert("L"), np.float32)
    shown = decode(encoded(Image.fromarray(levels / 255), "TIFF"), DETAIL)
    assert difference(shown.getchannel(0), levels) == 0
    with pytest.raises(PictureError, match="no stated white"):
        decode(encoded(Image.fromarray(levels * 9), "TIFF"), DETAIL)


@pytest.mark.parametrize("size", [(8, 8), (900, 900)])
@pytest.mark.parametrize(
    ("mode", "colour", "shown"),
    [
        ("RGBA", (9, 9, 9, 0), (255, 255, 255)),
        ("RGBA", (255, 0, 0, 128), (255, 127, 127)),
        ("LA", (0, 51), (204, 204, 204)),
    ],
)
def test_transparency_lies_over_white(mode, colour, shown, size):
    content = encoded(Image.new(mode, size, colour), "PNG")
    assert decode(content, DETAIL).getpixel((0, 0)) == shown


@pytest.mark.parametrize("kind", ["PNG", "GIF"])
def test_transparent_palette_entry_is_white(kind):
    picture = Image.fromarray(np.array([[0, 1]], np.uint8)).convert("P")
    picture.putpalette([0, 0, 0, 200, 10, 10])
    shown = decode(encoded(picture, kind, transparency=0), DETAIL)
    assert np.asarray(shown).tolist() == [[[255, 255, 255], [200, 10, 10]]]


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk_is_not_inverted(kind):
    cyan = Image.new("CMYK", (16, 16), (255, 0, 0, 0))
    shown = decode(encoded(cyan, kind), DETAIL)
    assert shown.getpixel((8, 8)) == pytest.approx((0, 255, 255), abs=2)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
def test_colour_profile_is_applied(kind):
    # sRGB with its red and blue primaries exchanged.
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ")
    swapped = swapped.replace(b"????", b"bXYZ")
    picture = smooth_picture()
    stored = Image.fromarray(np.asarray(picture)[..., ::-1])
    assert difference(stored, picture) > 20
    shown = decode(encoded(stored, kind, icc_profile=swapped), DETAIL)
    assert difference(shown, picture) < 6


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (5000, 2)])
def test_tiny_and_thin_pictures_read(size):
    shown = decode(encoded(Image.new("RGB", size, (10, 99, 200)), "PNG"), DETAIL)
    assert (square_pixels(shown, 224) == (10, 99, 200)).all()
    assert max(Image.open(BytesIO(thumbnail(shown))).size) <= 96


def test_large_jpeg_is_decoded_small_and_looks_the_same():
    picture = smooth_picture(size=(4000, 3000))
    shown = decode(encoded(picture, "JPEG", quality=95), DETAIL)
    assert shown.size == (500, 375)
    assert difference(square_pixels(shown, 224), square_pixels(picture, 224)) < 1.5


def test_thumbnail_carries_no_metadata():
    exif = Image.Exif()
    exif[315] = "secret"
    content = encoded(smooth_picture(), "JPEG", exif=exif, comment="secret")
    assert b"secret" not in thumbnail(decode(content, DETAIL))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html></html>", "not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a picture"),
        (encoded(smooth_picture(size=(400, 400)), "JPEG")[:3000], "truncated"),
        (b"P6 90000 90000 255 " + struct.pack("3B", 1, 2, 3), "past the limit"),
    ],
    ids=["empty", "html", "postscript", "cut", "huge"],
)
def test_bad_files_name_their_cause(content, cause):
    with pytest.raises(PictureError, match=cause):
        decode(content, DETAIL)


def shown(data, name):
    return decode((data / "formats" / name).read_bytes(), DETAIL)


def test_every_file_of_the_format_suites_reads(data):
    texts = {"", ".txt", ".md", ".README"}
    files = [p for p in (data / "formats").glob("*/*") if p.suffix not in texts]
    assert len(files) > 190
    for path in files:
        assert square_pixels(shown(data, path), 32).shape == (32, 32, 3), path


@pytest.mark.parametrize("variant", ["rotate90", "mirror-horizontal"])
def test_avif_transforms_are_applied(data, variant):
    plain = shown(data, "avif-sample-images/kimono.avif")
    assert (
        difference(shown(data, f"avif-sample-images/kimono.{variant}.avif"), plain) < 5
    )


def test_avif_crop_is_applied(data):
    whole = Image.open(data / "formats/avif-sample-images/kimono.avif")
    cropped = shown(data, "avif-sample-images/kimono.crop.avif")
    # The suite's README gives this box.
    assert difference(cropped, whole.crop((272, 39, 272 + 385, 39 + 330))) < 5


@pytest.mark.parametrize("name", ["tbbn0g04", "tbwn0g16", "tbbn2c16", "tbbn3p08"])
def test_pngsuite_transparent_corners_are_white(data, name):
    picture = shown(data, f"pngsuite/{name}.png")
    assert picture.getpixel((0, 0)) == (255, 255, 255)
    assert np.asarray(picture).mean() < 220
