"""Picture classes drawn from fonts: a character is a class, a font is a look."""

import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from fontTools.ttLib import TTFont
from PIL import Image, ImageDraw, ImageFont

from manyway.progress import track

SIZE = 112


def shared_characters(fonts: Iterable[Path]) -> list[str]:
    """The characters that every font has, in code point order."""
    tables = []
    for path in fonts:
        with TTFont(path, fontNumber=0, lazy=True) as font:
            tables.append(set(font.getBestCmap() or ()))
    return [chr(code) for code in sorted(set.intersection(*tables))]


def load_font(path: Path, height: float) -> ImageFont.FreeTypeFont:
    """A font whose em is this fraction of a picture's side."""
    return ImageFont.truetype(
        path, round(SIZE * height), layout_engine=ImageFont.Layout.BASIC
    )


def draw(character: str, font: ImageFont.FreeTypeFont) -> Image.Image:
    image = Image.new("L", (SIZE, SIZE), "white")
    left, top, right, bottom = font.getbbox(character)
    corner = ((SIZE - left - right) // 2, (SIZE - top - bottom) // 2)
    ImageDraw.Draw(image).text(corner, character, font=font, fill="black")
    return image


def write_task(
    characters: Sequence[str], fonts: Sequence[Path], folder: Path, height: float
) -> None:
    """Write ``support`` and ``query``; each class keeps one font, in turn, as query."""
    loaded = [load_font(path, height) for path in fonts]
    for turn, character in enumerate(track(characters, "Drawing", len(characters))):
        # Named, not spelt: some disks cannot tell "a" from "A".
        name = unicodedata.name(character).lower().replace(" ", "-")
        for index, (path, font) in enumerate(zip(fonts, loaded, strict=True)):
            split = "query" if index == turn % len(fonts) else "support"
            (folder / split / name).mkdir(parents=True, exist_ok=True)
            draw(character, font).save(folder / split / name / f"{path.stem}.png")
