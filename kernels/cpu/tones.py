"""Histograms and lookup tables."""

import numpy as np

from ..geometry import Array
from .jit import compiled, rows, unrolled


def histogram(pixels: Array) -> Array:
    """How often each level occurs in each channel of `[D, H, W, C]` pixels: `[C, 256]`."""
    channels = pixels.shape[-1]
    counts = np.zeros((channels, 256), np.int64)
    _count(np.ascontiguousarray(pixels).reshape(-1), unrolled(channels), counts)
    return counts


def equalizing_table(counts: Array, keep_alpha: bool) -> Array:
    """`table[v] = (cdf[v] - darkest) * (255 / (total - darkest))` in float32, for each channel."""
    cdf = counts.cumsum(axis=1)
    darkest = counts[np.arange(len(counts)), (counts > 0).argmax(axis=1)][:, None]
    spread = cdf[:, -1:] - darkest
    scale = np.float32(255) / np.maximum(spread, 1).astype(np.float32)
    table: Array = np.rint(np.maximum(cdf - darkest, 0).astype(np.float32) * scale).astype(np.uint8)
    unchanged = spread[:, 0] == 0
    unchanged[-1] |= keep_alpha
    table[unchanged] = np.arange(256)
    return table


def look_up(pixels: Array, table: Array, out: Array) -> None:
    """`out[..., c] = table[c, pixels[..., c]]`. Extra channels of `out` read the last one of `pixels`."""
    bits = f"u{table.itemsize}"  # Numba has no float16
    source = rows(np.ascontiguousarray(pixels))
    channels = unrolled(pixels.shape[-1])
    if out.flags.c_contiguous and out.shape == pixels.shape:
        _look_up_interleaved(source.reshape(-1), channels, table.view(bits), out.view(bits).reshape(-1))
    else:
        _look_up_strided(source, channels, table.view(bits), out.view(bits))


@compiled
def _count(values: Array, channels: int, counts: Array) -> None:
    for pixel in range(len(values) // channels):
        for c in range(channels):
            counts[c, values[np.uint64(pixel * channels + c)]] += 1


@compiled
def _look_up_interleaved(values: Array, channels: int, table: Array, out: Array) -> None:
    for pixel in range(len(values) // channels):
        for c in range(channels):
            at = np.uint64(pixel * channels + c)
            out[at] = table[c, values[at]]


@compiled
def _look_up_strided(source: Array, channels: int, table: Array, out: Array) -> None:
    depth, height, width, out_channels = out.shape
    for z in range(depth):
        for y in range(height):
            for c in range(out_channels):
                values, line, levels = source[z, y, min(c, channels - 1) :], out[z, y, :, c], table[c]
                for x in range(width):
                    line[x] = levels[values[np.uint64(x * channels)]]
