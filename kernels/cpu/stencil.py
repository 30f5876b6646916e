"""Correlation: extend the image by its border, then take every window that fits."""

from collections.abc import Sequence

import numpy as np

from ..geometry import FILL, Array
from ..weights import Kernel, Taps
from .jit import compiled, read_only, rows

STRIP_BYTES = 1 << 17
"""Rows are done in strips of about this size, so that what lies between passes stays in the cache."""


def correlate(source: Array, indices: Sequence[Array], fill: Array, kernel: Kernel, out: Array) -> None:
    """Apply `kernel` to the image `source[zs][:, ys][:, :, xs]`, where an index of FILL gives `fill`."""
    zs, ys, xs = indices
    channels = source.shape[-1]
    halo = kernel.extent[1] - 1
    strip = max(STRIP_BYTES // (len(zs) * len(xs) * channels), 8 * halo, 1)
    source, runs = read_only(rows(source)), _runs(xs)
    for top in range(0, out.shape[1], strip):
        strip_ys = ys[top : top + strip + halo]
        extended = np.empty((len(zs), len(strip_ys), len(xs) * channels), np.uint8)
        _extend(source, zs, strip_ys, runs, fill, extended)
        _apply(kernel, extended, channels, rows(out), top)


def _runs(xs: Array) -> Array:
    """`xs` as rows of (position, index, length): stretches of neighbouring pixels, to be copied whole."""
    starts = np.flatnonzero(np.r_[True, (xs[1:] != xs[:-1] + 1) | (xs[:-1] == FILL)])
    return np.column_stack([starts, xs[starts], np.r_[starts[1:], len(xs)] - starts])


def _apply(kernel: Kernel, values: Array, channels: int, out: Array, top: int) -> None:
    depth, height, width = kernel.extent
    if kernel.is_box and depth == 1:
        columns, sums = np.empty(values.shape[2], np.int32), np.empty(out.shape[2], np.int32)
        _box(values, height, width, channels, kernel.passes[-1].divisor, columns, sums, out, top)
        return
    for taps in kernel.passes[:-1]:
        partial = np.empty(values.shape - (np.array(taps.weights.shape) - 1) * (1, 1, channels), np.int32)
        _apply_taps(taps, values, channels, partial, 0)
        values = partial
    _apply_taps(kernel.passes[-1], values, channels, out, top)


def _apply_taps(taps: Taps, values: Array, channels: int, out: Array, top: int) -> None:
    sums = np.empty(out.shape[2], taps.weights.dtype)
    _correlate(values, taps.weights, channels, taps.divisor, sums, out, top)


@compiled
def _extend(source: Array, zs: Array, ys: Array, runs: Array, fill: Array, out: Array) -> None:
    channels = len(fill)
    for z in range(len(zs)):
        for y in range(len(ys)):
            for run in range(len(runs)):
                position, x, length = runs[run, 0], runs[run, 1], runs[run, 2]
                target = out[z, y, position * channels : (position + length) * channels]
                if zs[z] == FILL or ys[y] == FILL or x == FILL:
                    for i in range(len(target)):
                        target[i] = fill[i % channels]
                else:
                    pixels = source[zs[z], ys[y], x * channels :]
                    for i in range(len(target)):
                        target[i] = pixels[i]


@compiled
def _correlate(
    values: Array, weights: Array, channels: int, divisor: int, sums: Array, out: Array, top: int
) -> None:
    depth, height, width = weights.shape
    for z in range(values.shape[0] - depth + 1):
        for y in range(values.shape[1] - height + 1):
            sums[:] = 0
            for k in range(depth):
                for j in range(height):
                    for i in range(width):
                        weight, shifted = weights[k, j, i], values[z + k, y + j, i * channels :]
                        if weight != 0:
                            for x in range(len(sums)):
                                sums[x] += weight * shifted[x]
            _store(sums, divisor, out[z, top + y])


@compiled
def _box(
    values: Array, height: int, width: int, channels: int, divisor: int,
    columns: Array, sums: Array, out: Array, top: int,
) -> None:  # fmt: skip
    """Each window's sum is its neighbour's, plus what enters and minus what leaves."""
    for z in range(len(values)):
        columns[:] = 0
        for y in range(values.shape[1]):
            entering = values[z, y]
            for x in range(len(columns)):
                columns[x] += entering[x]
            if y < height - 1:
                continue
            _sum_across(columns, width, channels, sums)
            _store(sums, divisor, out[z, top + y - height + 1])
            leaving = values[z, y - height + 1]
            for x in range(len(columns)):
                columns[x] -= leaving[x]


@compiled
def _sum_across(columns: Array, width: int, channels: int, sums: Array) -> None:
    if width <= 12:  # a few vector additions beat one chain of dependent ones
        sums[:] = 0
        for i in range(width):
            shifted = columns[i * channels :]
            for x in range(len(sums)):
                sums[x] += shifted[x]
        return
    entering = columns[(width - 1) * channels :]
    for c in range(channels):
        total = 0
        for i in range(width - 1):
            total += columns[i * channels + c]
        for x in range(np.uint64(c), np.uint64(len(sums)), np.uint64(channels)):
            total += entering[x]
            sums[x] = total
            total -= columns[x]


@compiled
def _store(sums: Array, divisor: int, out: Array) -> None:
    """`out = sums / divisor`: rounded with ties to even unless it is float, and clamped if it is uint8."""
    if isinstance(out[0], np.float32):
        for x in range(len(sums)):
            out[x] = sums[x]
        return
    low, high = (0.0, 255.0) if out.itemsize == 1 else (-(2.0**31), 2.0**31)
    reciprocal = 1 / divisor
    # The reciprocal can tip a tie, unless it is exact or the divisor is odd and makes none.
    is_safe = divisor % 2 == 1 or divisor & (divisor - 1) == 0
    for x in range(len(sums)):
        quotient = sums[x] * reciprocal if is_safe else sums[x] / divisor
        out[x] = np.int32(np.rint(min(quotient, high) if quotient > low else low))
