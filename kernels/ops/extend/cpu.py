"""A row's middle is copied at once, and only the columns outside the sample are picked one by one."""

import numpy as np

from ...cpu.jit import compiled, sized
from ...cpu.vectors import copy
from ...geometry import Array, Border, Part, Region, Triples, X, Y, Z, border_indices
from ...levels import UINT8


def extend(source: Part, size: Triples, wanted: Region, border: Border) -> Array:
    planes, rows, columns = (
        border_indices(np.arange(wanted.start[axis], wanted.stop[axis]), size[axis], border)
        - source.origin[axis]
        for axis in (Z, Y, X)
    )
    first, stop = (min(max(int(edge - wanted.start[X]), 0), len(columns)) for edge in (0, size[X]))
    out = np.empty((*wanted.size, source.pixels.shape[-1]), source.pixels.dtype)
    pixels, results = source.pixels.view(UINT8), out.view(UINT8)
    for plane, result in zip(planes, results, strict=True):
        _extend(pixels[plane], sized(pixels.shape[-1]), rows, columns, first, stop, result)
    return out


@compiled
def _extend(source: Array, size: int, rows: Array, columns: Array, first: int, stop: int, out: Array) -> None:
    """A pixel has `size` bytes, and the columns from `first` up to `stop` lie inside."""
    width = len(columns)
    for y in range(len(rows)):
        line, at = rows[y] * source.shape[1], y * width
        for x in range(first):
            copy(source, (line + columns[x]) * size, out, (at + x) * size, size)
        if first < stop:
            copy(source, (line + columns[first]) * size, out, (at + first) * size, (stop - first) * size)
        for x in range(stop, width):
            copy(source, (line + columns[x]) * size, out, (at + x) * size, size)
