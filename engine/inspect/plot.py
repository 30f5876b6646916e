"""Sizes and tones, side by side."""

import math
from typing import NamedTuple

import numpy as np

from ...kernels.geometry import Array
from ..labels.shapes import Box, Point
from ..sinks.counts import BYTES
from ..sinks.tally import BINS, Tally
from .canvas import FAINT, INK, PANEL, RULE, Canvas, Colour, class_colour
from .stats import Stats

_WIDTH, _HEIGHT = 1100, 470
_SIZES, _TONES = Box(84, 56, 456, 410), Box(566, 56, 1070, 410)
_MOST_DOTS, _MOST_NAMED = 5000, 12
_LINE = 19
_CHANNELS: dict[str, Colour] = {
    "red": (255, 99, 99),
    "green": (88, 214, 126),
    "blue": (96, 160, 255),
    "alpha": FAINT,
}


class _Axes(NamedTuple):
    """From `start` to `end` across, and from 0 up to `top`."""

    box: Box
    start: float
    end: float
    top: float

    def place(self, x: float, y: float) -> Point:
        left, top, right, bottom = self.box
        across = (x - self.start) / (self.end - self.start)
        return left + (right - left) * across, bottom - (bottom - top) * y / self.top

    def draw(self, canvas: Canvas, title: str, across: str, up: str, y_unit: str = "") -> None:
        left, top, right, bottom = self.box
        canvas.rectangle(self.box, PANEL)
        canvas.text((left, top - 18), title, 17)
        canvas.text(((left + right) / 2, bottom + 42), across, 13, FAINT, "ms")
        canvas.upward_text((left - 62, (top + bottom) / 2), up, 13, FAINT)
        for tick in _ticks(self.start, self.end):
            canvas.line([at := self.place(tick, 0), (at[0], top)], RULE, 0.5)
            canvas.text((at[0], bottom + 19), f"{tick:.10g}", 12, FAINT, "ms")
        for tick in _ticks(0, self.top):
            canvas.line([at := self.place(self.start, tick), (right, at[1])], RULE, 0.5)
            canvas.text((left - 8, at[1]), f"{tick:g}{y_unit}", 12, FAINT, "rm")


def draw_plot(stats: Stats) -> Canvas:
    canvas = Canvas(_WIDTH, _HEIGHT)
    _draw_sizes(canvas, stats)
    if any(each.count for each in stats.figures.channels):
        _draw_tones(canvas, stats)
    else:
        middle = (_TONES.left + _TONES.right) / 2, (_TONES.top + _TONES.bottom) / 2
        canvas.text(middle, "The results have no tones in common.", 15, FAINT, "ms")
    return canvas


def _draw_sizes(canvas: Canvas, stats: Stats) -> None:
    sizes = stats.counts.sizes
    reach, most = 1.08 * max(map(max, sizes)), max(sizes.values())
    axes = _Axes(_SIZES, 0, reach, reach)
    axes.draw(canvas, f"Sizes of {stats.summary.done:,} inputs", "width (pixels)", "height (pixels)")
    ranked = sorted(sizes, key=lambda size: (-sizes[size], size))
    extremes = [pick(ranked, key=lambda size: size[side]) for pick in (min, max) for side in (0, 1)]
    for size in dict.fromkeys(ranked[:_MOST_DOTS] + extremes):
        canvas.dot(axes.place(*size), 2 + 7 * math.sqrt(sizes[size] / most), (*class_colour(0), 150))


def _draw_tones(canvas: Canvas, stats: Stats) -> None:
    """The first and last bin often tower over the rest, and are cut off at the top."""
    channels, white, is_mixed = stats.figures
    whole = sum(channels, Tally())
    assert whole.bins
    edges, width = whole.bins.edges, 2.0**whole.bins.power
    if list(stats.counts.types) == [BYTES]:
        edges = np.arange(BINS + 1.0)
    elif whole.least == whole.most:
        width = 1 if width == 1 else abs(whole.least) / BINS or 1
        edges = whole.least + width * np.arange(-5, 6)
    else:
        edges = edges[: np.flatnonzero(whole.bins.counts)[-1] + 2]
    shares = np.array([_shares(each, edges) for each in channels])
    levels = edges[:-1].tolist()
    end = max(levels[-1], edges[1])
    legend = _LINE * (min(len(channels), _MOST_NAMED) + 1)  # the curves stay below it
    room = max(1 - legend / (_TONES.bottom - _TONES.top), 0.5)
    axes = _Axes(_TONES, levels[0], end, (shares[:, 1:-1].max(initial=0) or 100) / room)
    where = "at each level" if width == 1 else f"in each bin of {width:.3g}"
    across = "share of white" if is_mixed else f"level ({', '.join(sorted(map(str, stats.counts.types)))})"
    axes.draw(canvas, "Tones after the steps", across, f"share of pixels {where}", "%")
    named = _channels(len(channels), stats.counts.has_bands)
    for row, (_, colour) in zip(np.minimum(shares, axes.top).tolist(), named, strict=True):
        curve = list(map(axes.place, levels, row))
        if len(channels) <= _MOST_NAMED:
            canvas.area([axes.place(axes.start, 0), *curve, axes.place(end, 0)], (*colour, 36))
        canvas.line(curve, colour, 1.5)
    spec = ".2f" if (white or 1) > 1 else ".6g"
    for number, (tally, (name, colour)) in enumerate(zip(channels[:_MOST_NAMED], named, strict=False)):
        figures = f"mean {tally.mean:{spec}}, std {tally.std:{spec}}" if tally.count else "no data"
        at = _TONES.right - 12, _TONES.top + 22 + _LINE * number
        canvas.text(at, f"{name}: {figures}", 13, colour, "rs")


def _shares(tally: Tally, edges: Array) -> Array:
    """In per cent, between these edges, which are no closer than its own."""
    if not tally.bins:
        return np.zeros(len(edges) - 1)
    used = np.flatnonzero(tally.bins.counts)
    counts, _ = np.histogram(tally.bins.edges[used], edges, weights=tally.bins.counts[used])
    return np.asarray(100 * counts / tally.count)


def _channels(count: int, are_bands: bool) -> list[tuple[str, Colour]]:
    if count in (3, 4) and not are_bands:
        return list(_CHANNELS.items())[:count]
    return [("grey", INK)] if count == 1 else [(f"band {n}", class_colour(n)) for n in range(count)]


def _ticks(start: float, end: float) -> list[float]:
    """At most seven round numbers."""
    span = end - start
    power = 10.0 ** math.floor(math.log10(span / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) < 7)
    return [step * number for number in range(math.ceil(start / step), math.floor(end / step) + 1)]
