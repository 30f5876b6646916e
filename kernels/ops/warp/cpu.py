"""Warping, in small tiles of the result, so that a slanted row's source stays in the cache for the next.

A row of a tile takes three short loops: where its pixels begin in the source, copying their four neighbours
to four lines, and mixing those. The first and the last vectorise.
"""

from typing import Any

import numpy as np

from ...cpu.jit import Constant, compiled, inlined, rows, sized, unrolled
from ...cpu.vectors import copy, loadable
from ...geometry import Array, Part, Region
from ...levels import UINT8, real_type, store
from ..base import of_rows
from . import BYTE_BITS, POSITION_BITS, REAL_BITS, Warp

TILE_ROWS, TILE_COLUMNS = 64, 256
BYTES, WHOLE, FLOATS, KNOWN_FLOATS = map(Constant, range(4))
"""The ways of making one value from four."""


def warp(op: Warp, source: Part, region: Region, row: int) -> Array:
    """What `source` lacks lies outside the sample, or is not needed."""
    pixels, dtype = source.pixels, source.pixels.dtype
    (_, top, left), (_, y, x) = region.start.tolist(), source.origin.tolist()
    lines = zip(op.terms(row, dtype).tolist(), (x << POSITION_BITS, y << POSITION_BITS), strict=True)
    terms = np.array([[a, b, c + a * left + b * top - origin] for (a, b, c), origin in lines])
    fill, shape = np.ascontiguousarray(of_rows(op.fill, row, axes=1)), (*region.size, pixels.shape[-1])
    if op.method == "nearest":
        return _nearest_planes(pixels, terms, fill, shape)
    way = BYTES if dtype == UINT8 else WHOLE
    if dtype.kind == "f":
        way, fill = KNOWN_FLOATS if op.skips_nan else FLOATS, store(fill, dtype)
    out = _bilinear_planes(loadable(pixels), terms, loadable(fill), shape, way)
    return out if out.dtype == dtype else store(out, dtype)


def _nearest_planes(pixels: Array, terms: Array, fill: Array, shape: tuple[int, ...]) -> Array:
    """Pixels move as bytes, so they may be of any type, as a mask's are."""
    out, starts = np.empty(shape, pixels.dtype), np.empty(TILE_COLUMNS, np.int64)
    for plane, result in zip(pixels.view(UINT8), out.view(UINT8), strict=True):
        _nearest(plane, sized(fill.nbytes), terms, fill.view(UINT8), starts, result)
    return out


def _bilinear_planes(pixels: Array, terms: Array, fill: Array, shape: tuple[int, ...], way: int) -> Array:
    out, starts = np.empty(shape, pixels.dtype), np.empty(TILE_COLUMNS, np.int64)
    corners = np.empty((4, (TILE_COLUMNS + 1) * len(fill)), pixels.dtype)
    shares = np.empty((2, TILE_COLUMNS * len(fill)), np.int32 if way == BYTES else real_type(pixels.dtype))
    for plane, result in zip(pixels, rows(out), strict=True):
        _bilinear(plane, unrolled(len(fill)), terms, fill, way, starts, corners, shares, result)
    return out


@compiled
def _nearest(source: Array, channels: int, terms: Array, fill: Array, starts: Array, out: Array) -> None:
    (height, width, _), (all_rows, columns, _) = source.shape, out.shape
    for top in range(0, all_rows, TILE_ROWS):
        for left in range(0, columns, TILE_COLUMNS):
            right = min(left + TILE_COLUMNS, columns)
            for row in range(top, min(top + TILE_ROWS, all_rows)):
                first, stop = _run(terms, row, left, right, 0, width, height)
                _locate(terms, row, first, stop, width, starts)
                line = row * columns
                _fill(fill, channels, out, line + left, line + first)
                for pixel in range(stop - first):
                    copy(source, starts[pixel] * channels, out, (line + first + pixel) * channels, channels)
                _fill(fill, channels, out, line + stop, line + right)


@compiled
def _bilinear(
    source: Array, channels: int, terms: Array, fill: Array, way: int,
    starts: Array, corners: Array, shares: Array, out: Array,
) -> None:  # fmt: skip
    (height, width, _), columns = source.shape, out.shape[1] // channels
    for top in range(0, len(out), TILE_ROWS):
        for left in range(0, columns, TILE_COLUMNS):
            right = min(left + TILE_COLUMNS, columns)
            for row in range(top, min(top + TILE_ROWS, len(out))):
                near, far = _run(terms, row, left, right, -1, width, height)
                first, stop = _run(terms, row, near, far, 0, width - 1, height - 2)
                _locate(terms, row, near, far, width, starts)
                x, y = _position(terms, near, row)
                _gather_edge(source, channels, x, y, terms, 0, first - near, fill, corners)
                _gather_inside(source, channels, starts, first - near, stop - near, corners)
                _gather_edge(source, channels, x, y, terms, stop - near, far - near, fill, corners)
                _weigh(channels, x, terms[0, 0], far - near, way, shares[0])
                _weigh(channels, y, terms[1, 0], far - near, way, shares[1])
                _fill(fill, channels, out[row], left, near)
                _mix(corners, shares, (far - near) * channels, way, out[row, near * channels :])
                _fill(fill, channels, out[row], far, right)


@inlined
def _position(terms: Array, column: int, row: int) -> tuple[int, int]:
    x = terms[0, 0] * column + terms[0, 1] * row + terms[0, 2]
    return x, terms[1, 0] * column + terms[1, 1] * row + terms[1, 2]


@inlined
def _run(terms: Array, row: int, first: int, stop: int, low: int, width: int, height: int) -> tuple[int, int]:
    """Those of these columns whose source lies from `low` up to the width and the height."""
    x, y = _position(terms, 0, row)
    first, stop = _within(x, terms[0, 0], first, stop, low << POSITION_BITS, width << POSITION_BITS)
    return _within(y, terms[1, 0], first, stop, low << POSITION_BITS, height << POSITION_BITS)


@inlined
def _within(origin: int, step: int, first: int, stop: int, low: int, high: int) -> tuple[int, int]:
    if low <= origin + step * first < high and low <= origin + step * (stop - 1) < high:
        return first, stop
    if step == 0:
        return first, first
    if step < 0:
        origin, step, low, high = -origin, -step, 1 - high, 1 - low
    first = min(max(first, -((origin - low) // step)), stop)
    return first, max(min(stop, -((origin - high) // step)), first)


@inlined
def _locate(terms: Array, row: int, first: int, stop: int, width: int, starts: Array) -> None:
    """The number of each column's source pixel, where that lies inside."""
    (x, y), x_step, y_step = _position(terms, first, row), terms[0, 0], terms[1, 0]
    for pixel in range(stop - first):
        starts[pixel] = np.int64(np.uint32(y >> POSITION_BITS)) * np.uint32(width) + (x >> POSITION_BITS)
        x, y = x + x_step, y + y_step


@inlined
def _fill(fill: Array, channels: int, out: Array, first: int, stop: int) -> None:
    for pixel in range(first, stop):
        copy(fill, 0, out, pixel * channels, channels)


@inlined
def _gather_inside(
    source: Array, channels: int, starts: Array, first: int, stop: int, corners: Array
) -> None:
    """Three channels move quicker as four, which is why the last row counts as edge."""
    word, pitch = 4 if channels == 3 else channels, source.shape[1] * channels
    for pixel in range(first, stop):
        start = starts[np.uint64(pixel)] * channels
        for corner in range(4):
            at = (corner * (TILE_COLUMNS + 1) + pixel) * channels
            copy(source, start + corner // 2 * pitch + corner % 2 * channels, corners, at, word)


@inlined
def _gather_edge(
    source: Array, channels: int, x: int, y: int, terms: Array,
    first: int, stop: int, fill: Array, corners: Array,
) -> None:  # fmt: skip
    height, width, _ = source.shape
    for pixel in range(first, stop):
        left, top = x + pixel * terms[0, 0] >> POSITION_BITS, y + pixel * terms[1, 0] >> POSITION_BITS
        for corner in range(4):
            copy(fill, 0, corners, (corner * (TILE_COLUMNS + 1) + pixel) * channels, channels)
        for row in range(max(top, 0), min(top + 2, height)):
            for column in range(max(left, 0), min(left + 2, width)):
                at = ((2 * (row - top) + column - left) * (TILE_COLUMNS + 1) + pixel) * channels
                copy(source, (row * width + column) * channels, corners, at, channels)


@inlined
def _weigh(channels: int, position: int, step: int, count: int, way: int, shares: Array) -> None:
    """For each value, the weight of the second neighbour along one axis."""
    real = shares.dtype.type
    for pixel in range(count):
        fraction = np.uint32(position + step * pixel)
        for c in range(channels):
            at = np.uint64(pixel * channels + c)
            if way == BYTES:
                shares[at] = fraction >> POSITION_BITS - BYTE_BITS
            else:
                shares[at] = real(np.int32(fraction >> POSITION_BITS - REAL_BITS)) * real(2.0**-REAL_BITS)


@inlined
def _mix(corners: Array, shares: Array, count: int, way: int, out: Array) -> None:
    real = shares.dtype.type
    for i in range(count):
        a, b, c, d = real(corners[0, i]), real(corners[1, i]), real(corners[2, i]), real(corners[3, i])
        if way == BYTES:
            out[i] = _of_bytes(np.int32(a), np.int32(b), np.int32(c), np.int32(d), shares[0, i], shares[1, i])
        else:
            value = _of_reals(a, b, c, d, shares[0, i], shares[1, i], way)
            if way == WHOLE:
                out[i] = np.int32(np.rint(value))
            else:
                out[i] = real(np.nan) if np.isnan(value) else value


@inlined
def _of_bytes(a: Any, b: Any, c: Any, d: Any, right: Any, below: Any) -> Any:
    top, bottom = (a << BYTE_BITS) + (b - a) * np.int32(right), (c << BYTE_BITS) + (d - c) * np.int32(right)
    total = (top << BYTE_BITS) + (bottom - top) * np.int32(below) + (1 << 2 * BYTE_BITS - 1)
    return np.uint32(total) >> 2 * BYTE_BITS


@inlined
def _of_reals(a: Any, b: Any, c: Any, d: Any, right: Any, below: Any, way: int) -> Any:
    if way == KNOWN_FLOATS:
        nearest = (a if right < 0.5 else b) if below < 0.5 else (c if right < 0.5 else d)
        a, b = nearest if np.isnan(a) else a, nearest if np.isnan(b) else b
        c, d = nearest if np.isnan(c) else c, nearest if np.isnan(d) else d
    return _between(_between(a, b, right, way), _between(c, d, right, way), below, way)


@inlined
def _between(first: Any, second: Any, share: Any, way: int) -> Any:
    return first if way != WHOLE and (share == 0) | (first == second) else first + (second - first) * share
