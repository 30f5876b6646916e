"""Sizes and tones, side by side."""

import math
from typing import NamedTuple

from ..labels.shapes import Box, Point
from .canvas import FAINT, INK, PANEL, RULE, Canvas, Colour, class_colour
from .stats import Stats

_WIDTH, _HEIGHT = 1100, 470
_SIZES, _TONES = Box(76, 56, 456, 410), Box(550, 56, 1070, 410)
_MOST_DOTS = 5000
_CHANNELS: dict[str, Colour] = {
    "red": (255, 99, 99),
    "green": (88, 214, 126),
    "blue": (96, 160, 255),
    "alpha": FAINT,
}


class _Axes(NamedTuple):
    """From 0 to `right` and `top`."""

    box: Box
    right: float
    top: float

    def place(self, x: float, y: float) -> Point:
        left, top, right, bottom = self.box
        return left + (right - left) * x / self.right, bottom - (bottom - top) * y / self.top

    def draw(self, canvas: Canvas, title: str, across: str, y_unit: str = "") -> None:
        left, top, right, bottom = self.box
        canvas.rectangle(self.box, PANEL)
        canvas.text((left, top - 18), title, 17)
        canvas.text(((left + right) / 2, bottom + 42), across, 13, FAINT, "ms")
        for tick in _ticks(self.right):
            canvas.line([at := self.place(tick, 0), (at[0], top)], RULE, 0.5)
            canvas.text((at[0], bottom + 19), f"{tick:g}", 12, FAINT, "ms")
        for tick in _ticks(self.top):
            canvas.line([at := self.place(0, tick), (right, at[1])], RULE, 0.5)
            canvas.text((left - 8, at[1]), f"{tick:g}{y_unit}", 12, FAINT, "rm")


def draw_plot(stats: Stats) -> Canvas:
    canvas = Canvas(_WIDTH, _HEIGHT)
    _draw_sizes(canvas, stats)
    if len(stats.levels):
        _draw_tones(canvas, stats)
    return canvas


def _draw_sizes(canvas: Canvas, stats: Stats) -> None:
    sizes = stats.counts.sizes
    reach, most = 1.08 * max(map(max, sizes)), max(sizes.values())
    axes = _Axes(_SIZES, reach, reach)
    axes.draw(canvas, f"Sizes of {stats.summary.done:,} inputs: height against width", "pixels")
    ranked = sorted(sizes, key=lambda size: (-sizes[size], size))
    extremes = [pick(ranked, key=lambda size: size[side]) for pick in (min, max) for side in (0, 1)]
    for size in dict.fromkeys(ranked[:_MOST_DOTS] + extremes):
        canvas.dot(axes.place(*size), 2 + 7 * math.sqrt(sizes[size] / most), (*class_colour(0), 150))


def _draw_tones(canvas: Canvas, stats: Stats) -> None:
    """Black and white often tower over the rest, and are cut off at the top."""
    shares = 100 * stats.levels / stats.levels.sum(axis=1, keepdims=True)
    axes = _Axes(_TONES, 255, 1.1 * (shares[:, 1:-1].max() or 100))
    axes.draw(canvas, "Tones after the steps: share of pixels at each level", "level", "%")
    for number, (name, colour) in enumerate(_channels(len(shares))):
        curve = [
            axes.place(level, min(share, axes.top)) for level, share in enumerate(shares[number].tolist())
        ]
        canvas.area([axes.place(0, 0), *curve, axes.place(255, 0)], (*colour, 36))
        canvas.line(curve, colour, 1.5)
        legend = f"{name}: mean {stats.mean[number]:.2f}, std {stats.std[number]:.2f}"
        canvas.text((_TONES.right - 12, _TONES.top + 22 + 19 * number), legend, 13, colour, "rs")


def _channels(count: int) -> list[tuple[str, Colour]]:
    if count in (3, 4):
        return list(_CHANNELS.items())[:count]
    return [("grey", INK)] if count == 1 else [(f"channel {n}", class_colour(n)) for n in range(count)]


def _ticks(end: float) -> list[float]:
    """At most seven round numbers from 0."""
    power = 10 ** math.floor(math.log10(end / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if end / (power * factor) < 7)
    return [step * number for number in range(int(end / step) + 1)]
