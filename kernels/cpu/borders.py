"""An image extended by its border, a strip or a row at a time, for the kernels that look at windows."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..geometry import FILL, Array, Border, Region, Triples, border_indices
from .jit import compiled, inlined, rows
from .vectors import VECTOR, load, store

STRIP_VALUES = 1 << 19
"""Rows are done in strips of about this size, so that what lies between passes stays in the cache."""


def shown_around(
    corners: Region, extent: Sequence[int] | Triples, size: Triples, origin: Triples, border: Border
) -> list[Array]:
    """For each axis, what the windows at `corners` show of a sample of `size`, counted from `origin`."""
    axes = np.array([corners.start, corners.stop + extent - 1, size, origin]).T.tolist()
    return [_indices(border, *axis) for axis in axes]


def _indices(border: Border, start: int, stop: int, length: int, origin: int) -> Array:
    """What `border` shows at these positions of an axis, counted from `origin`."""
    if start >= 0 and stop <= length:
        return np.arange(start - origin, stop - origin)
    shown = border_indices(np.arange(start, stop), length, border)
    return np.where(shown == FILL, FILL, shown - origin)


def strips(source: Array, indices: Sequence[Array], fill: Array, halo: int) -> Iterator[tuple[int, Array]]:
    """The image `source[zs][:, ys][:, :, xs]` by strips, in the type of `fill`, which FILL stands for."""
    zs, ys, xs = indices
    channels = source.shape[-1]
    strip = max(STRIP_VALUES // (len(zs) * len(xs) * channels), 8 * halo, 1)
    source, runs = rows(source), np.empty_like(xs)
    for top in range(0, len(ys) - halo, strip):
        strip_ys = ys[top : top + strip + halo]
        extended = np.empty((len(zs), len(strip_ys), len(xs) * channels), fill.dtype)
        _extend(source, zs, strip_ys, xs, fill, runs, extended)
        yield top, extended


@compiled
def _extend(source: Array, zs: Array, ys: Array, xs: Array, fill: Array, runs: Array, out: Array) -> None:
    count_runs(xs, runs)
    for plane in range(len(zs)):
        for line in range(len(ys)):
            extend_row(
                source, zs[plane], ys[line], xs, runs, fill, out, (plane * len(ys) + line) * out.shape[2]
            )


@inlined
def count_runs(xs: Array, runs: Array) -> None:
    """The neighbouring pixels from each of `xs` on, which are copied at once."""
    runs[-1] = 1
    for i in range(len(xs) - 2, -1, -1):
        runs[i] = runs[i + 1] + 1 if xs[i] != FILL and xs[i + 1] == xs[i] + 1 else 1


@inlined
def extend_row(
    source: Array, z: int, y: int, xs: Array, runs: Array, fill: Array, out: Array, at: int
) -> None:
    """Write it from flat index `at` on. Up to a vector after it is spoiled."""
    channels, done = len(fill), 0
    _, height, pitch = source.shape
    while done < len(xs):
        x, length = xs[done], runs[done] * channels
        if z == FILL or y == FILL or x == FILL:
            for i in range(length):
                out.flat[at + i] = fill[i % channels]
        else:
            for i in range(0, length, VECTOR):
                store(out, at + i, load(source, (z * height + y) * pitch + x * channels + i))
        at += length
        done += runs[done]
