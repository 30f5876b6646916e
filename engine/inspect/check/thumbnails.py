"""The pictures of a report. Their labels stay shapes, which the page draws."""

import base64
import io
from copy import copy
from typing import Any

import numpy as np
from PIL import Image

from ....kernels.geometry import Array
from ...chain import Chain
from ...job.dispatch import Dispatcher
from ...job.plan import JobPlan
from ...labels.base import Figure
from ...labels.captions import Text
from ...labels.shapes import Point, Rectangle
from ...process.loop import Outcome
from ...settings import Settings
from ...sinks.base import Item, Result, Sink
from ...steps import Resize
from ...text import printable
from ..canvas import class_colour
from ..display import shown
from ..reading import shown_plane
from .audit import audit_labels, class_of

SIDE, _QUALITY = 224, 60
_MOST_SHAPES, _MOST_POINTS, _MOST_LETTERS = 100, 64, 300

Thumbnail = dict[str, Any]


def draw_thumbnails(
    indices: list[int], plan: JobPlan, dispatcher: Dispatcher, drawn_on: str | None
) -> dict[int, Thumbnail]:
    """One that can no longer be read has none."""
    drawn: dict[int, Thumbnail] = {}

    def collect(outcome: Outcome) -> None:
        drawn.update(outcome.findings or {})

    if indices:
        chain = Chain([Resize(fit=(SIDE, SIDE), upscale=False)], plan.settings.options.volume)
        plan = copy(plan)
        plan.settings = Settings(chain, plan.settings.options)
        dispatcher.process(plan, dispatcher.start(plan, sorted(indices), "draw"), _Drawing(drawn_on), collect)
    return drawn


class _Drawing(Sink):
    """Of a first frame, or of a volume's middle slice."""

    wants = "pixels"

    def __init__(self, drawn_on: str | None) -> None:
        self._drawn_on = drawn_on
        self._drawn: dict[int, Thumbnail] = {}

    def write(self, result: Result) -> None:
        plane = shown_plane(result)
        figures, _, faulty = audit_labels(result, self._drawn_on)
        numbers = sorted(range(len(figures)), key=lambda each: each not in faulty)[:_MOST_SHAPES]
        pixels = _tinted(shown(plane, result.batch).pixels, [figures[each] for each in numbers])
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=_QUALITY, optimize=True)
        self._drawn[result.item.index] = {
            "jpeg": base64.b64encode(file.getvalue()).decode(),
            "shapes": [_shape(figures[each], each in faulty) for each in reversed(numbers)],
            "caption": _caption(result.item),
        }

    def discard(self, item: Item) -> None:
        self._drawn.pop(item.index, None)

    def close(self) -> dict[int, Thumbnail]:
        drawn, self._drawn = self._drawn, {}
        return drawn


def _tinted(pixels: Array, figures: list[Figure]) -> Array:
    for figure in figures:
        if figure.region is not None:
            sides = zip(figure.region.shape, pixels.shape[:2], strict=True)
            inside = figure.region[
                np.ix_(*((2 * np.arange(new) + 1) * old // (2 * new) for old, new in sides))
            ]
            pixels[inside] = (pixels[inside] + np.array(class_colour(figure.shade))) // 2
    return pixels


def _shape(figure: Figure, is_faulty: bool) -> dict[str, Any]:
    outlines = [*figure.outlines, *([Rectangle.of(figure.box).corners] if figure.box else [])]
    return {
        "name": printable(class_of(figure)[:_MOST_LETTERS]),
        "colour": f"#{bytes(class_colour(figure.shade)).hex()}",
        "outlines": [_rounded(each.points[:: len(each.xs) // _MOST_POINTS + 1]) for each in outlines],
        "dots": _rounded(list(filter(None, figure.keypoints))),
        "isFaulty": is_faulty,
    }


def _rounded(points: list[Point]) -> list[Point]:
    return [(round(x, 1), round(y, 1)) for x, y in points]


def _caption(item: Item) -> str:
    for ticket, label in zip(item.tickets, item.labels, strict=True):
        if isinstance(label, Text) and ticket.member in ("txt", "caption"):
            words = label.content[: 4 * _MOST_LETTERS].decode("utf-8-sig", "replace").split()
            return printable(" ".join(words)[:_MOST_LETTERS])
    return ""
