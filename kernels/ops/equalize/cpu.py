"""Equalize on uint8, which a pass applies as it loads."""

import numpy as np

from ...cpu.counting import histogram
from ...cpu.jit import compiled
from ...geometry import Array
from ..lookup import cpu as lookups
from . import Equalize


def equalized(op: Equalize, pixels: Array, counted: Array) -> Array:
    """`pixels` through the tables that flatten `counted`."""
    channels = pixels.shape[-1]
    out, table = np.empty(pixels.shape, np.uint8), np.empty((channels, 256), np.uint8)
    groups = [slice(z, z + 1) for z in range(len(out))] if op.per_plane else [slice(None)]
    for planes in groups:
        _flatten(histogram(counted[planes]), channels - 1 if op.keep_alpha else channels, table)
        lookups.look_up(pixels[planes], table, out[planes])
    return out


@compiled
def _flatten(counts: Array, colours: int, table: Array) -> None:
    """`Equalize.table`, in which only the first `colours` channels change."""
    for c in range(len(counts)):
        darkest = total = cdf = 0
        for count in counts[c]:
            if darkest == 0:
                darkest = count
            total += count
        scale = np.float32(255) / np.float32(total - darkest)
        for v in range(256):
            cdf += counts[c, v]
            is_kept = c >= colours or total == darkest
            table[c, v] = v if is_kept else np.rint(np.float32(max(cdf - darkest, 0)) * scale)
