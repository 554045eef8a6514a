"""The demo's classes: letters of three alphabets, in fonts that matplotlib ships."""

import unicodedata
from pathlib import Path

import matplotlib

from manyway.benchmark.glyphs import draw, load_font, shared_characters, write_task
from manyway.images.thumbnails import same_pixels, thumbnail

_HEIGHT = 0.7
_FONTS = (
    "DejaVuSans",
    "DejaVuSans-BoldOblique",
    "DejaVuSansMono",
    "DejaVuSerif-Bold",
    "DejaVuSerif",
    "STIXGeneral",
)


def write_demo_task(folder: Path, classes: int) -> None:
    fonts = [Path(matplotlib.get_data_path(), "fonts/ttf", f"{n}.ttf") for n in _FONTS]
    loaded = [load_font(path, _HEIGHT) for path in fonts]
    characters: list[str] = []
    seen: set[bytes] = set()
    for character in shared_characters(fonts):
        plain = not unicodedata.decomposition(character)
        if not (plain and unicodedata.category(character) in {"Lu", "Ll", "Nd"}):
            continue
        # Latin A, Greek Alpha and Cyrillic A are one picture, so they are one class.
        pictures = [draw(character, font) for font in loaded]
        looks = {picture.tobytes() for picture in pictures}
        # Two of the fonts share some letters, and a query must not be in the support.
        support = [thumbnail(picture) for picture in pictures]
        query = support.pop(len(characters) % len(fonts))
        if not (looks & seen or any(same_pixels(each, query) for each in support)):
            characters.append(character)
            seen |= looks
        if len(characters) == classes:
            break
    write_task(characters, fonts, folder, _HEIGHT)
