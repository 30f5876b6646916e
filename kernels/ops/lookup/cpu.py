"""Lookup tables, which a pass on uint8 applies as it stores."""

import numpy as np

from ...cpu.jit import compiled, rows, unrolled
from ...geometry import Array


def look_up(pixels: Array, table: Array, out: Array) -> None:
    """`out[..., c] = table[c, pixels[..., c] - lowest]`. Extra channels of `out` read the last one."""
    bits = f"u{table.itemsize}"  # Numba has no float16
    source = rows(np.ascontiguousarray(pixels)).view(f"u{pixels.itemsize}")
    if pixels.dtype.kind == "i":  # whose bits put the negative levels last
        table = np.roll(table, table.shape[1] // 2, axis=1)
    channels = unrolled(pixels.shape[-1])
    if out.flags.c_contiguous and out.shape == pixels.shape:
        _look_up_interleaved(source.reshape(-1), channels, table.view(bits), out.view(bits).reshape(-1))
    else:
        _look_up_strided(source, channels, table.view(bits), out.view(bits))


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
