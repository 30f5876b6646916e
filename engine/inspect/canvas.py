"""A picture to draw on, for the contact sheet and the plot. It is drawn large, for smooth lines."""

import colorsys
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from PIL import Image, ImageDraw, PngImagePlugin

from ..errors import PixmillError
from ..labels.shapes import Box, Point
from .lettering import drawable, font_for

Colour: TypeAlias = tuple[int, ...]

PAPER, PANEL, RULE, FAINT, INK = (22, 25, 31), (32, 36, 44), (58, 64, 76), (146, 155, 170), (236, 239, 244)
ZOOM = 2
_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".pdf")
_SIGNATURE = "Drawn by pixmill"
_GOLDEN_TURN = 0.381966


class Canvas:
    """Positions are in pixels of the finished picture."""

    def __init__(self, width: float, height: float, colour: Colour = PAPER) -> None:
        self.image = Image.new("RGB", (round(width * ZOOM), round(height * ZOOM)), colour)
        self._draw = ImageDraw.Draw(self.image, "RGBA")

    def rectangle(self, box: Box, colour: Colour) -> None:
        self._draw.rectangle([value * ZOOM for value in box], colour)

    def line(self, points: Sequence[Point], colour: Colour, width: float = 1) -> None:
        self._draw.line(_zoomed(points), colour, round(width * ZOOM), "curve")

    def area(self, points: Sequence[Point], colour: Colour) -> None:
        self._draw.polygon(_zoomed(points), colour)

    def dot(self, at: Point, radius: float, colour: Colour, rim: Colour | None = None) -> None:
        self._draw.circle(_zoomed([at])[0], radius * ZOOM, colour, rim, ZOOM)

    def text(self, at: Point, text: str, size: int, colour: Colour = INK, anchor: str = "ls") -> None:
        text = drawable(text)
        self._draw.text(_zoomed([at])[0], text, colour, font_for(text, size * ZOOM), anchor)

    def upward_text(self, middle: Point, text: str, size: int, colour: Colour = INK) -> None:
        width, height = text_width(text, size) + 2, 1.5 * size
        strip = Canvas(width, height)
        strip.text((width / 2, height / 2), text, size, colour, "mm")
        self.paste(strip.image.rotate(90, expand=True), (middle[0] - height / 2, middle[1] - width / 2))

    def paste(self, image: Image.Image, at: Point) -> None:
        """`image` is already zoomed. Its transparency, if any, lets the canvas show."""
        corner = round(at[0] * ZOOM), round(at[1] * ZOOM)
        self.image.paste(image, corner, image if image.mode == "RGBA" else None)

    def save(self, path: str) -> None:
        signature, file = PngImagePlugin.PngInfo(), io.BytesIO()
        signature.add_text("comment", _SIGNATURE)
        format = Image.registered_extensions()[Path(path).suffix.lower()]
        self.image.reduce(ZOOM).save(file, format, pnginfo=signature, comment=_SIGNATURE, quality=92)
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_bytes(file.getvalue())
        except OSError as error:
            raise PixmillError(f"{path}: {error.strerror}") from None


def check_name(path: str) -> None:
    if not path.lower().endswith(_SUFFIXES):
        raise PixmillError(f"{path}: the picture's name must end in one of {', '.join(_SUFFIXES)}")
    if os.path.isfile(path):  # `preview *.png` puts a picture of the user's here
        with open(path, "rb") as file:
            head = file.read(1024)
        if head and _SIGNATURE.encode() not in head:
            raise PixmillError(
                f"{path}: pixmill did not draw it, so it is never replaced; choose another name"
            )


def class_colour(shade: int) -> Colour:
    """Neighbouring numbers get distant hues."""
    return tuple(
        round(255 * part) for part in colorsys.hsv_to_rgb((0.42 + shade * _GOLDEN_TURN) % 1, 0.72, 1)
    )


def text_width(text: str, size: int) -> float:
    text = drawable(text)
    return float(font_for(text, size * ZOOM).getlength(text)) / ZOOM


def shortened(text: str, size: int, width: float) -> str:
    """Its end, which says most about a path."""
    if text_width(text, size) <= width:
        return text
    text = text[-int(width) :]
    while text and text_width(f"...{text}", size) > width:
        text = text[1:]
    return f"...{text}"


def _zoomed(points: Sequence[Point]) -> list[Point]:
    return [(x * ZOOM, y * ZOOM) for x, y in points]
