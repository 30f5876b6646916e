"""Pixels of any type and any number of bands as a screen can show them, and what was done for that."""

from typing import NamedTuple

import numpy as np

from ...kernels.geometry import Array
from ...kernels.levels import UINT8, is_missing, store
from ..batch import Batch
from ..codecs.colors import with_channels

Span = tuple[float, float]
"""The values that are shown as black and as white."""

_CLIPPED = 0.5
"""Per cent at either end, so that a few hot pixels do not darken the rest."""
_MOST_MEASURED = 1 << 20
_SQUARES = 28
_CHEQUER = np.array([[96, 48, 96], [150, 84, 150]], np.uint8)


class Shown(NamedTuple):
    pixels: Array
    """uint8 RGB."""
    span: Span | None
    notes: list[str]


def shown(plane: Array, batch: Batch, span: Span | None = None) -> Shown:
    """One `[H, W, C]` plane of the batch. Unless it is uint8, it is stretched over `span` or its own."""
    plane, notes = plane[..., : batch.bands], []
    colours = plane[..., :-1] if batch.alpha else plane
    if (bands := colours.shape[-1]) not in (1, 3):
        notes.append("band 0 in magenta, 1 in green" if bands == 2 else f"bands 0,1,2 of {bands}")
        colours = colours[..., [0, 1, 0] if bands == 2 else [0, 1, 2]]
    missing = is_missing(colours, np.nan if batch.nodata is None else batch.nodata)
    if plane.dtype == UINT8:
        span = None
    else:
        low, high = span = span or _span_of(colours[~missing & np.isfinite(colours)])
        notes.insert(0, f"{plane.dtype} shown from {low:.6g} to {high:.6g}")
        colours = np.stack([store((row.astype(float) - low) / (high - low) * 255, UINT8) for row in colours])
    if batch.alpha:
        colours = np.dstack([colours, store(plane[..., -1] * np.float32(255 / batch.full_white), UINT8)])
    pixels = with_channels(np.array(colours, order="C"), 3)
    if (holes := missing.all(axis=-1)).any():
        y, x = np.array(np.nonzero(holes)) // max(max(holes.shape) // _SQUARES, 1)
        pixels[holes] = _CHEQUER[(y + x) % 2]
        notes.append("no data chequered")
    return Shown(pixels, span, notes)


def _span_of(values: Array) -> Span:
    if not len(values):
        return 0, 1
    sample = values[:: len(values) // _MOST_MEASURED | 1].astype(float)
    low, high = np.percentile(sample, [_CLIPPED, 100 - _CLIPPED], method="nearest").tolist()
    if low == high:  # a few spots on a flat ground
        low, high = float(values.min()), float(values.max())
    if low == high:
        return (min(low, 0), max(high, 0)) if low else (0, 1)
    return low, high
