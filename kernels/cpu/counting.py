"""Histograms, for equalize and for a set's statistics."""

import numpy as np

from ..geometry import Array
from .jit import compiled, unrolled


def histogram(pixels: Array) -> Array:
    """How often each level occurs in each channel of integers of 8 or 16 bits, from the lowest level on."""
    channels = pixels.shape[-1]
    counts = np.zeros((channels, 256**pixels.itemsize), np.int64)
    _count(np.ascontiguousarray(pixels).reshape(-1).view(f"u{pixels.itemsize}"), unrolled(channels), counts)
    return np.roll(counts, counts.shape[1] // 2, axis=1) if pixels.dtype.kind == "i" else counts


@compiled
def _count(values: Array, channels: int, counts: Array) -> None:
    for pixel in range(len(values) // channels):
        for c in range(channels):
            counts[c, values[np.uint64(pixel * channels + c)]] += 1
