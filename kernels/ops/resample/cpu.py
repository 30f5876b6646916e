"""Resizing uint8: one pass along each axis, each rounded to uint8."""

import numpy as np

from ...cpu.jit import compiled, inlined
from ...cpu.vectors import VECTOR, deinterleave, full, interleave, load, store
from ...geometry import Array, Part, Region, Triples, X, Y
from ...resampling import HALF, PRECISION, footprints, is_vertical_first
from . import Resample, premultiplied, unpremultiplied

STRIP_COLUMN = 3 * VECTOR // 4
"""A transposed strip's column should nearly fill a vector; a taller strip only crowds the cache."""


def resample(op: Resample, source: Part, size: Triples, region: Region, row: int) -> Array:
    pixels, target = source.pixels, op.size[row]
    premultiply = op.premultiply and (size != target).any()
    if premultiply:
        pixels = premultiplied(pixels)
    axes = np.array([size, target, source.origin, region.start, region.stop]).T.tolist()
    for axis in (Y, X) if is_vertical_first(size, target) else (X, Y):
        length, resized, origin, start, stop = axes[axis]
        whole, part = footprints(length, resized, op.method), slice(start, stop)
        first, count, weights = whole.first[part] - origin, whole.count[part], whole.weights[part]
        pixels = (_resample_y if axis == Y else _resample_x)(pixels, first, count, weights)
    return unpremultiplied(pixels) if premultiply else pixels


def _resample_y(source: Array, first: Array, count: Array, weights: Array) -> Array:
    depth, _, width, channels = source.shape
    out = np.empty((depth, len(first), width, channels), np.uint8)
    for z in range(depth):
        _vertical(source[z].reshape(-1), width * channels, first, count, weights, out[z].reshape(-1))
    return out


def _resample_x(source: Array, first: Array, count: Array, weights: Array) -> Array:
    depth, height, width, channels = source.shape
    out = np.empty((depth, height, len(first), channels), np.uint8)
    strip_rows = min(depth * height, STRIP_COLUMN // channels)
    riffles = next(n for n in (1, 2, 3) if 4**n >= strip_rows)
    work, spare = np.empty((2, max(width, len(first)) * channels * 4**riffles), np.uint8)
    _horizontal(
        source.reshape(-1), width, channels, first, count, weights, riffles, work, spare, out.reshape(-1)
    )
    return out


@inlined
def _mix_rows(source: Array, pitch: int, first: Array, count: Array, weights: Array, out: Array) -> None:
    """What spills over a row's end is overwritten by the next row."""
    for y in range(len(first)):
        for x in range(0, pitch, VECTOR):
            total = full(HALF)
            for i in range(count[y]):
                total += weights[y, i] * load(source, (first[y] + i) * pitch + x)
            store(out, y * pitch + x, total >> PRECISION)


_vertical = compiled(_mix_rows)


@compiled
def _horizontal(
    source: Array, width: int, channels: int, first: Array, count: Array, weights: Array,
    riffles: int, work: Array, spare: Array, out: Array,
) -> None:  # fmt: skip
    """The vertical pass, on transposed strips. To riffle `4 ** n` rows `n` times is to transpose them."""
    pitch = channels << 2 * riffles
    size, resized = width * pitch, len(first) * pitch
    for strip in range(-(-len(source) // size)):
        columns = source[strip * size :]
        for _ in range(riffles):
            _riffle(columns, size // 4, work)
            columns, work, spare = work, spare, work
        _mix_rows(columns, pitch, first, count, weights, work)
        for left in range(riffles, 0, -1):
            _unriffle(work, resized // 4, spare if left > 1 else out[strip * resized :])
            work, spare = spare, work


@inlined
def _riffle(values: Array, quarter: int, out: Array) -> None:
    """Take from the four quarters in turn: `aa bb cc dd` gives `abcd abcd`."""
    for at in range(0, quarter, VECTOR):
        evens = interleave(load(values, at), load(values, 2 * quarter + at))
        odds = interleave(load(values, quarter + at), load(values, 3 * quarter + at))
        for half in range(2):
            first, second = interleave(evens[half], odds[half])
            store(out, 4 * at + 2 * half * VECTOR, first)
            store(out, 4 * at + (2 * half + 1) * VECTOR, second)


@inlined
def _unriffle(values: Array, quarter: int, out: Array) -> None:
    """Deal to the four quarters in turn: `abcd abcd` gives `aa bb cc dd`."""
    for at in range(0, quarter, VECTOR):
        front = deinterleave(load(values, 4 * at), load(values, 4 * at + VECTOR))
        back = deinterleave(load(values, 4 * at + 2 * VECTOR), load(values, 4 * at + 3 * VECTOR))
        for odd in range(2):
            first, second = deinterleave(front[odd], back[odd])
            store(out[: (odd + 1) * quarter], odd * quarter + at, first)
            store(out[: (odd + 3) * quarter], (odd + 2) * quarter + at, second)
