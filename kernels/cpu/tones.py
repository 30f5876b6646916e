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
    table = np.empty(counts.shape, np.uint8)
    _equalize(counts, len(counts) - keep_alpha, table)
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
def _equalize(counts: Array, colours: int, table: Array) -> None:
    """`table[v] = (cdf[v] - darkest) * (255 / (total - darkest))` in float32, for the first channels."""
    for c in range(len(counts)):
        darkest = total = cdf = 0
        for count in counts[c]:
            darkest, total = darkest or count, total + count
        scale = np.float32(255) / np.float32(total - darkest)
        for v in range(256):
            cdf += counts[c, v]
            is_kept = c >= colours or total == darkest
            table[c, v] = v if is_kept else np.rint(np.float32(max(cdf - darkest, 0)) * scale)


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
