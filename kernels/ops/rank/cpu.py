"""Medians and extremes of unsigned keys. The rows of a window wait in a ring, with their borders."""

import math
from typing import Any

import numpy as np

from ...cpu.borders import count_runs, extend_row, shown_around
from ...cpu.jit import Constant, Length, compiled, inlined, rows, unrolled
from ...cpu.vectors import VECTOR, full, higher, load, lower, middle, prefetch, sorted_loads, store, tallied
from ...geometry import Array, Part, Region, Triples, Y, Z
from ...keys import keys_of, values_of
from ...levels import DType
from ..base import of_rows
from . import NETWORK_TAPS, Rank

RUN_VALUES = 2048
"""Of a row, whose medians are found together."""
HISTOGRAM_TAPS = 256
"""From so many on, counting what enters and leaves a window of bytes beats looking at all of it."""


def ranked(op: Rank, source: Part, size: Triples, region: Region, row: int) -> Array:
    format, pixels, fill = op.format, source.pixels, of_rows(op.fill, row, axes=1)
    extent = of_rows(op.extents, row, axes=1)
    are_keys = _bits_are_keys(pixels) and _bits_are_keys(fill)
    keys, fill_keys = (
        each.view(f"u{each.itemsize}") if are_keys else keys_of(each) for each in (pixels, fill)
    )
    has_unseen = (format.may_be_missing or format.has_alpha) and bool(
        format.is_unseen(pixels).any() or (op.border == "constant" and format.is_unseen(fill).any())
    )
    if has_unseen:
        keys, fill_keys = _marked(op, keys, pixels), _marked(op, fill_keys, fill)

    zs, ys, xs = shown_around(region - extent // 2, extent, size, source.origin, op.border)
    out = np.empty((*region.size, format.channels), keys.dtype)
    pitch = (len(xs) * format.channels // VECTOR + 2) * VECTOR  # with a spare vector
    ring = _aligned(extent[Y] + 1, extent[Z], pitch, dtype=keys.dtype)
    kernel, *arguments = _kernel(op, extent, ring, has_unseen)
    for z, lines in enumerate(rows(out)):
        kernel(
            rows(keys), zs[z : z + extent[Z]], ys, xs, np.empty_like(xs), fill_keys, ring, lines, *arguments
        )

    out = out.astype(f"u{pixels.itemsize}", copy=False)
    out = out.view(pixels.dtype) if are_keys else values_of(out, pixels.dtype)
    if has_unseen:
        own = source[region]
        np.copyto(out[..., : format.colours], own[..., : format.colours], where=format.is_unseen(own))
    if format.has_alpha:
        out[..., -1] = source[region][..., -1]
    return out


def _bits_are_keys(values: Array) -> bool:
    return values.dtype.kind == "u" or bool(values.view(f"i{values.itemsize}").min() >= 0)


def _marked(op: Rank, keys: Array, pixels: Array) -> Array:
    """What is unseen gets a key that is never picked. A median must count those, so it needs a spare one."""
    keys = keys.astype(f"u{2 * keys.itemsize}" if op.pick == "median" else keys.dtype)
    unseen = 0 if op.pick == "highest" else np.iinfo(keys.dtype).max
    keys[..., : op.format.colours][op.format.is_unseen(pixels)] = unseen
    return keys


def _aligned(*shape: int, dtype: DType) -> Array:
    memory = np.empty(math.prod(shape) + VECTOR, dtype)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % VECTOR)


def _kernel(op: Rank, extent: Triples, ring: Array, has_unseen: bool) -> tuple[Any, ...]:
    """And the arguments that are its own."""
    depth, height, width = extent.tolist()
    if op.pick != "median":
        counts = map(unrolled if op.is_fixed else int, (depth, depth * height))
        lines, is_highest = _aligned(2, 1, ring.shape[2], dtype=ring.dtype), Constant(op.pick == "highest")
        return _extremes, np.empty((height + 1) * depth, np.int64), *counts, width, is_highest, lines
    offsets = np.empty((height + 1) * depth * width, np.int64)
    if op.is_fixed and not has_unseen and depth * height * width <= NETWORK_TAPS and height > 1:
        return _by_network, offsets, Length(depth * width), Length(depth * width * (height - 1))
    bits = 8 * op.format.dtype.itemsize
    if bits == 8 and math.prod(op.largest) >= HISTOGRAM_TAPS:
        return _by_histogram, offsets, np.empty(257, np.int32)
    tallies = np.empty((2, RUN_VALUES), np.uint8 if math.prod(op.largest) < 256 else np.uint16)
    return _bit_by_bit, offsets, bits, Constant(has_unseen), np.empty(RUN_VALUES, ring.dtype), tallies


@inlined
def _advance(image: Any, ring: Array, top: int, count: int) -> None:
    """Bring in the rows that so many results from `top` on need, and those before them did not."""
    source, zs, ys, xs, runs, fill = image
    slots, depth, pitch = ring.shape
    if top == 0:
        count_runs(xs, runs)
    for y in range(top + slots - 2 if top else 0, min(top + slots - 2 + count, len(ys))):
        for z in range(depth):
            extend_row(source, zs[z], ys[y], xs, runs, fill, ring, (y % slots * depth + z) * pitch)


@inlined
def _coming_rows(source: Array, zs: Array, ys: Array, first: int) -> tuple[int, int]:
    """Where the next two begin."""
    _, height, pitch = source.shape
    plane, last = zs[-1] * height, len(ys) - 1
    return (plane + ys[min(first, last)]) * pitch, (plane + ys[min(first + 1, last)]) * pitch


@inlined
def _ask_for(source: Array, coming: tuple[int, int], out: Array, y: int, x: int) -> None:
    """A vector of the next two rows to read and to write, so that they are in the cache in time."""
    for row in range(2):
        prefetch(source, coming[row] + x)
        prefetch(out, (y + row) * out.shape[1] + x)


@inlined
def _find_taps(ring: Array, top: int, channels: int, offsets: Array) -> None:
    """Of the window at the left of row `top`, row by row, and of the row below it."""
    slots, depth, pitch = ring.shape
    width = len(offsets) // (slots * depth)
    for y in range(slots):
        for z in range(depth):
            for x in range(width):
                offsets[(y * depth + z) * width + x] = ((top + y) % slots * depth + z) * pitch + x * channels


@compiled
def _by_network(
    source: Array, zs: Array, ys: Array, xs: Array, runs: Array, fill: Array, ring: Array, out: Array,
    offsets: Array, edge: int, shared: int,
) -> None:  # fmt: skip
    """Two rows at a time, whose windows share all but an edge each."""
    for y in range(0, len(out), 2):
        _advance((source, zs, ys, xs, runs, fill), ring, y, 2)
        _find_taps(ring, y, len(fill), offsets)
        upper, below = out[y], out[min(y + 1, len(out) - 1)]
        inner, last = offsets[edge:], offsets[edge + shared :]
        coming = _coming_rows(source, zs, ys, y + len(ring))
        for x in range(0, len(upper), VECTOR):
            _ask_for(source, coming, out, y + 2, x)
            core = sorted_loads(ring, x, inner, shared)
            store(below, x, middle(core, sorted_loads(ring, x, last, edge)))
            store(upper, x, middle(core, sorted_loads(ring, x, offsets, edge)))


@compiled
def _bit_by_bit(
    source: Array, zs: Array, ys: Array, xs: Array, runs: Array, fill: Array, ring: Array, out: Array,
    offsets: Array, bits: int, has_unseen: int, trials: Array, counts: Array,
) -> None:  # fmt: skip
    """A median is the highest key with no more than half of the window below it."""
    taps = offsets[: len(offsets) - len(offsets) // len(ring)]
    for y in range(len(out)):
        _advance((source, zs, ys, xs, runs, fill), ring, y, 1)
        _find_taps(ring, y, len(fill), offsets)
        for x in range(0, out.shape[1], RUN_VALUES):
            found = out[y, x : x + RUN_VALUES]
            below, seen = counts[0, : len(found)], counts[1, : len(found)]
            found[:], seen[:], trials[:] = 0, len(taps), -1
            if has_unseen:
                _count_below(ring, x, taps, trials, seen)
            for bit in range(bits - 1, -1, -1):
                for i in range(len(found)):
                    trials[i] = found[i] + (1 << bit)
                _count_below(ring, x, taps, trials, below)
                for i in range(len(found)):
                    found[i] = trials[i] if below[i] <= seen[i] >> 1 else found[i]


@inlined
def _count_below(ring: Array, at: int, taps: Array, limits: Array, counts: Array) -> None:
    zeros = full(0)
    for i in range(0, len(counts), VECTOR):
        store(counts, i, zeros)
        limit, count = load(limits, i), load(counts, i)
        for offset in taps:
            count = tallied(count, load(ring, at + i + offset), limit)
        store(counts, i, count)


@compiled
def _by_histogram(
    source: Array, zs: Array, ys: Array, xs: Array, runs: Array, fill: Array, ring: Array, out: Array,
    offsets: Array, counts: Array,
) -> None:  # fmt: skip
    """Huang's way: each median is found from the last. The bin after the levels' is for the unseen."""
    slots, depth, _ = ring.shape
    channels, width = len(fill), len(offsets) // (slots * depth)
    lines, unseen, back = offsets[: (slots - 1) * depth * width : width], len(counts) - 1, width * len(fill)
    for y in range(len(out)):
        _advance((source, zs, ys, xs, runs, fill), ring, y, 1)
        _find_taps(ring, y, channels, offsets)
        for c in range(channels):
            counts[:], median, below = 0, 0, 0
            for x in range(c, len(xs) * channels, channels):
                for line in lines:
                    key = min(ring.flat[np.uint64(line + x)], unseen)
                    counts[np.uint64(key)] += 1
                    below += key < median
                    if x >= back:
                        key = min(ring.flat[np.uint64(line + x - back)], unseen)
                        counts[np.uint64(key)] -= 1
                        below -= key < median
                if x + channels < back:
                    continue
                half = (len(lines) * width - counts[unseen]) // 2
                while below > half:
                    median -= 1
                    below -= counts[median]
                while median < unseen - 1 and below + counts[median] <= half:
                    below += counts[median]
                    median += 1
                out[y, x + channels - back] = median


@compiled
def _extremes(
    source: Array, zs: Array, ys: Array, xs: Array, runs: Array, fill: Array, ring: Array, out: Array,
    offsets: Array, depth: int, taps: int, width: int, is_highest: int, lines: Array,
) -> None:  # fmt: skip
    """Down the windows of two rows, which share all but their ends, into `lines`. Then across."""
    upper, below = lines[0, 0], lines[1, 0]
    for y in range(0, len(out), 2):
        _advance((source, zs, ys, xs, runs, fill), ring, y, 2)
        _find_taps(ring, y, len(fill), offsets)
        coming = _coming_rows(source, zs, ys, y + len(ring))
        for x in range(0, len(upper) - VECTOR, VECTOR):
            _ask_for(source, coming, out, y + 2, x)
            first, second = load(ring, offsets[0] + x), load(ring, offsets[taps] + x)
            for z in range(1, depth):
                first = _best(first, load(ring, offsets[z] + x), is_highest)
                second = _best(second, load(ring, offsets[taps + z] + x), is_highest)
            if taps > depth:
                shared = load(ring, offsets[depth] + x)
                for tap in range(depth + 1, taps):
                    shared = _best(shared, load(ring, offsets[tap] + x), is_highest)
                first, second = _best(first, shared, is_highest), _best(second, shared, is_highest)
            store(upper, x, first)
            store(below, x, second)
        for row in range(y, min(y + 2, len(out))):
            _across(lines[row - y, 0], width, len(fill), out[row], is_highest)


@inlined
def _across(line: Array, width: int, channels: int, out: Array, is_highest: int) -> None:
    """In place, each sweep makes the windows three times as wide. The last one fills `out`."""
    length = 1
    while 3 * length < width:
        _sweep(line, length * channels, 2 * length * channels, line, is_highest)
        length *= 3
    _sweep(line, min(length, width - length) * channels, (width - length) * channels, out, is_highest)


@inlined
def _sweep(line: Array, near: int, far: int, out: Array, is_highest: int) -> None:
    for x in range(0, min(len(out), len(line) - VECTOR - far), VECTOR):
        found = _best(load(line, x), load(line, x + near), is_highest)
        store(out, x, _best(found, load(line, x + far), is_highest))


@inlined
def _best(first: Array, second: Array, is_highest: int) -> Array:
    return higher(first, second) if is_highest else lower(first, second)
