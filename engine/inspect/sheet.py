"""A contact sheet: inputs in a row, each above its results."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...kernels.geometry import Array
from ..labels.base import Figure
from ..labels.shapes import Box, Point
from .canvas import FAINT, INK, PANEL, PAPER, ZOOM, Canvas, Colour, class_colour, shortened, text_width
from .display import Shown

_CELL, _GAP, _CAPTION, _TITLE, _COLUMNS = 280, 16, 30, 52, 6
_NOTE = 16
_TINT, _TAG_SIZE, _TAG_HEIGHT = 45, 12, 17


class Cell(NamedTuple):
    image: Image.Image
    size: str
    notes: list[str]


class Pair(NamedTuple):
    name: str
    before: Cell
    after: list[Cell]
    """One for each draw."""


def draw_sheet(title: str, pairs: list[Pair]) -> Canvas:
    columns = math.ceil(len(pairs) / math.ceil(len(pairs) / _COLUMNS))
    bands = [pairs[start : start + columns] for start in range(0, len(pairs), columns)]
    rows = [row for band in bands for row in _rows(band)]
    heights = [max(cell.image.height for *_, cell in row) / ZOOM for row in rows]
    captions = [_CAPTION + 4 + _NOTE * max(len(cell.notes) for *_, cell in row) for row in rows]
    width = _GAP + columns * (_CELL + _GAP)
    canvas, top = Canvas(width, _TITLE + sum(heights) + sum(captions)), float(_TITLE)
    canvas.text((_GAP, 34), shortened(title, 19, width - 2 * _GAP), 19)
    for row, height, caption in zip(rows, heights, captions, strict=True):
        for column, name, (image, size, notes) in row:
            left, line = _GAP + column * (_CELL + _GAP), top + height + 19
            canvas.rectangle(Box(left, top, left + _CELL - 0.5, top + height - 0.5), PANEL)
            canvas.paste(
                image, (left + (_CELL - image.width / ZOOM) / 2, top + (height - image.height / ZOOM) / 2)
            )
            canvas.text((left, line), shortened(name, 13, _CELL - text_width(size, 13) - 12), 13, FAINT)
            canvas.text((left + _CELL, line), size, 13, FAINT, "rs")
            for number, note in enumerate(notes, 1):
                canvas.text((left, line + _NOTE * number), shortened(note, 12, _CELL), 12, FAINT)
        top += height + caption
    return canvas


def _rows(band: list[Pair]) -> Iterator[list[tuple[int, str, Cell]]]:
    """Each cell with its column and its caption."""
    yield [(column, each.name, each.before) for column, each in enumerate(band)]
    draws = max(len(each.after) for each in band)
    for draw in range(draws):
        caption = f"draw {draw}" if draws > 1 else "after"
        yield [
            (column, caption, each.after[draw]) for column, each in enumerate(band) if draw < len(each.after)
        ]


def draw_cell(shown: Shown, figures: list[Figure]) -> Cell:
    height, width, _ = shown.pixels.shape
    scale = _CELL / max(width, height)
    canvas = Canvas(max(width * scale, 1), max(height * scale, 1))
    photo = Image.fromarray(shown.pixels)
    method = Image.Resampling.NEAREST if scale > 2 else Image.Resampling.LANCZOS
    canvas.paste(photo.resize(canvas.image.size, method), (0, 0))
    for figure in figures:
        if figure.region is not None:
            _tint(canvas, figure.region, class_colour(figure.shade))
    for figure in figures:
        _outline(canvas, figure, scale)
    for figure in figures:
        _tag(canvas, figure, scale)
    return Cell(canvas.image, f"{width}x{height}", shown.notes)


def _tint(canvas: Canvas, region: Array, colour: Colour) -> None:
    layer = Image.new("RGBA", canvas.image.size, colour)
    cover = Image.fromarray(region.astype(np.uint8) * np.uint8(_TINT + 25))
    layer.putalpha(cover.resize(layer.size, Image.Resampling.BOX))
    canvas.paste(layer, (0, 0))


def _outline(canvas: Canvas, figure: Figure, scale: float) -> None:
    colour = class_colour(figure.shade)

    def placed(points: list[Point]) -> list[Point]:
        return [(x * scale, y * scale) for x, y in points]

    for points in (placed(polygon.points) for polygon in figure.outlines):
        if len(points) > 2:
            canvas.area(points, (*colour, _TINT))
        canvas.line(points + points[:2], colour, 1.5)
    if figure.box:
        left, top, right, bottom = figure.box
        corners = placed([(left, top), (right, top), (right, bottom), (left, bottom)])
        canvas.line(corners + corners[:2], colour, 2)
    known = {number: placed([at])[0] for number, at in enumerate(figure.keypoints) if at}
    for ends in figure.bones:
        if known.keys() >= set(ends):
            canvas.line([known[end] for end in ends], INK, 1)
    for number, at in known.items():  # each has its own colour, so that a swap of left and right shows
        canvas.dot(at, 3.5, class_colour(number + 1), PAPER)


def _tag(canvas: Canvas, figure: Figure, scale: float) -> None:
    box = figure.box or next((polygon.bounds for polygon in figure.outlines), None)
    if figure.name and box:
        name = shortened(figure.name, _TAG_SIZE, _CELL / 2)
        width = text_width(name, _TAG_SIZE) + 8
        left = max(min(box.left * scale - 1, canvas.image.width / ZOOM - width), 0)
        top = max(box.top * scale - _TAG_HEIGHT, 0)
        canvas.rectangle(Box(left, top, left + width, top + _TAG_HEIGHT), class_colour(figure.shade))
        canvas.text((left + 4, top + 13), name, _TAG_SIZE, PAPER)
