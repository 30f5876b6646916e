"""Histograms, for equalize and for a set's statistics."""

import numpy as np

from ..geometry import Array
from .jit import compiled, unrolled


def histogram(pixels: Array) -> Array:
    """How often each level occurs in each channel of `[D, H, W, C]` pixels: `[C, 256]`."""
    channels = pixels.shape[-1]
    counts = np.zeros((channels, 256), np.int64)
    _count(np.ascontiguousarray(pixels).reshape(-1), unrolled(channels), counts)
    return counts


@compiled
def _count(values: Array, channels: int, counts: Array) -> None:
    for pixel in range(len(values) // channels):
        for c in range(channels):
            counts[c, values[np.uint64(pixel * channels + c)]] += 1
