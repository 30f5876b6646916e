"""Resizing in real arithmetic, a strip of rows at a time so that the passes meet in the cache."""

from typing import Any

import numpy as np

from ...cpu.jit import Constant, compiled, inlined, unrolled
from ...cpu.vectors import STORED_TYPES, VECTOR, full, known, load, loadable, store
from ...geometry import Array, Part, Region, Triples, X, Y, Z
from ...levels import real_type
from ...levels import store as stored
from ...resampling import real_footprints
from . import Resample

STRIP_VALUES = 1 << 18


def resample(op: Resample, source: Part, size: Triples, region: Region, row: int) -> Array:
    pixels, real, skips = loadable(source.pixels), real_type(source.pixels.dtype), Constant(op.skips_nan)
    channels, dtype = pixels.shape[-1], source.pixels.dtype

    def taps(axis: int) -> tuple[Array, ...]:
        whole = real_footprints(int(size[axis]), int(op.size[row, axis]), op.method)
        part, origin = slice(region.start[axis], region.stop[axis]), int(source.origin[axis])
        return (
            whole.first[part] - origin,
            whole.count[part],
            whole.centre[part] - origin,
            whole.weights[part].astype(real),
        )

    if op.along_depth:
        planes = np.empty((region.size[Z], *pixels.shape[1:]), real)
        _mix_rows(pixels.reshape(len(pixels), -1), planes.reshape(len(planes), -1), skips, *taps(Z))
        pixels = planes
    down, across = taps(Y), taps(X)
    out = np.empty((*region.size, channels), dtype if dtype in STORED_TYPES else real)
    strip = min(max(STRIP_VALUES // pixels[0, 0].size, 1), region.size[Y])
    tall, wide = np.empty((strip, pixels[0, 0].size), real), np.empty((strip, out[0, 0].size), real)
    for plane, result in zip(pixels, out, strict=True):
        for top in range(0, len(result), strip):
            lines = result[top : top + strip].reshape(-1, wide.shape[1])
            _mix_rows(
                plane.reshape(len(plane), -1), tall[: len(lines)], skips, *(each[top:] for each in down)
            )
            _mix_columns(tall[: len(lines)], wide, unrolled(channels), skips, *across)
            _convert(wide, lines)
    return out if out.dtype == dtype else stored(out, dtype)


@compiled
def _mix_rows(
    source: Array, out: Array, skips_nan: int, first: Array, count: Array, centre: Array, weights: Array
) -> None:
    """What spills over a row's end is overwritten by the next row."""
    height, pitch = out.shape
    for y in range(height):
        for x in range(0, pitch, VECTOR):
            total = full(weights.dtype.type(0))
            for i in range(count[y]):
                found = load(source, (first[y] + i) * pitch + x)
                if skips_nan:
                    found = known(found, load(source, centre[y] * pitch + x))
                total += full(weights[y, i]) * found
            store(out, y * pitch + x, total)


@compiled
def _mix_columns(
    source: Array, out: Array, channels: int, skips_nan: int,
    first: Array, count: Array, centre: Array, weights: Array,
) -> None:  # fmt: skip
    """Four rows at a time, whose sums share the weights and do not wait for each other."""
    last = len(source) - 1
    for top in range(0, len(source), 4):
        ys = top, min(top + 1, last), min(top + 2, last), min(top + 3, last)
        lines = source[ys[0]], source[ys[1]], source[ys[2]], source[ys[3]]
        for x in range(len(first)):
            for c in range(channels):
                a = b = d = e = weights.dtype.type(0)
                middle = np.uint64(centre[x] * channels + c)
                for i in range(count[x]):
                    at, weight = np.uint64((first[x] + i) * channels + c), weights[x, np.uint64(i)]
                    a += weight * _value(lines[0], at, middle, skips_nan)
                    b += weight * _value(lines[1], at, middle, skips_nan)
                    d += weight * _value(lines[2], at, middle, skips_nan)
                    e += weight * _value(lines[3], at, middle, skips_nan)
                to = np.uint64(x * channels + c)
                out[ys[0], to], out[ys[1], to], out[ys[2], to], out[ys[3], to] = a, b, d, e


@inlined
def _value(line: Array, at: np.uint64, middle: np.uint64, skips_nan: int) -> Any:
    return line[middle] if skips_nan and np.isnan(line[at]) else line[at]


@compiled
def _convert(values: Array, out: Array) -> None:
    for at in range(0, out.size, VECTOR):
        store(out, at, load(values, at))
