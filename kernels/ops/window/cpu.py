"""Reversing axes, which a pass does as it stores. A crop is only a slice."""

import numpy as np

from ...cpu.jit import compiled, unrolled
from ...geometry import Array, X, Y, Z


def flipped(pixels: Array, flip: Array) -> Array:
    """`[D, H, W, C]` pixels with the flagged axes reversed. It may be a view, but each row runs forward."""
    if flip[X]:
        _, _, width, channels = pixels.shape
        lines = np.ascontiguousarray(pixels).reshape(-1, width * channels).view(f"u{pixels.itemsize}")
        pixels = np.empty(pixels.shape, pixels.dtype)
        _mirror(lines, unrolled(channels), pixels.reshape(lines.shape).view(lines.dtype))
    return pixels[:: -1 if flip[Z] else 1, :: -1 if flip[Y] else 1]


@compiled
def _mirror(lines: Array, channels: int, out: Array) -> None:
    width = lines.shape[1] // channels
    for y in range(len(lines)):
        line, mirrored = lines[y], out[y]
        for x in range(width):
            for c in range(channels):
                mirrored[np.uint64(x * channels + c)] = line[np.uint64((width - 1 - x) * channels + c)]
