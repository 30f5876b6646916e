"""CLAHE, a pixel at a time: the work is counting and looking up, which vectors do no faster."""

from typing import Any

import numpy as np

from ...cpu.jit import Constant, compiled, inlined, rows, unrolled
from ...geometry import Array, Part, Region, X, Y, Z, border_indices
from . import LUMA_BITS, LUMA_WEIGHTS, Clahe

_RED, _GREEN, _BLUE = LUMA_WEIGHTS.tolist()
_UNSEEN = -1


def equalized(op: Clahe, source: Part, region: Region, row: int) -> Array:
    """Only the tiles around `region` are counted."""
    format, plane = op.format, np.array(source.pixels.shape[Y:3])
    size, levels, bits = op.tile_sizes(plane), op.levels, Constant(op.weight_bits)
    ys, xs = (np.arange(region.start[axis], region.stop[axis]) for axis in (Y, X))
    down, across = (np.array(op.neighbours(axis, each, size[axis])) for axis, each in enumerate((ys, xs)))
    counted = []
    for axis, neighbours in enumerate((down, across)):
        first, last = neighbours[0, 0], neighbours[1, -1]
        positions = np.arange(first * size[axis], (last + 1) * size[axis])
        counted.append(
            border_indices(positions, plane[axis], "reflect101").astype(np.uint32).reshape(-1, size[axis])
        )
        neighbours[:2] = (neighbours[:2] - first) * levels
    down[:2] *= len(counted[1])

    limits = np.array(
        [*format.limits, format.missing_level if format.has_missing_level else 1 << 20], np.int64
    )
    is_plain = levels == 256**format.dtype.itemsize and format.dtype.kind == "u"
    flags = op.set_size, format.has_alpha, format.has_missing_level, is_plain
    form = unrolled(format.channels), *map(Constant, flags)
    tables = np.empty(len(counted[0]) * len(counted[1]) * levels, f"u{format.dtype.itemsize}")
    counts, clip = np.empty(levels, np.uint32), op.clips[row : row + 1].astype(np.float64)
    out = np.empty((*region.size, format.channels), format.dtype)
    for z, lines in enumerate(rows(source.pixels)[region.start[Z] - source.origin[Z] :][: len(out)]):
        for colour in range(0, format.colours, op.set_size):
            _make_tables(lines, colour, limits, counted[0], counted[1], clip, counts, tables, *form)
            mapped = down.astype(np.uint32), across.astype(np.uint32), int(ys[0]), int(xs[0]), tables
            _apply(lines, colour, limits, *mapped, rows(out)[z], bits, *form)
    return format.protect(out, source[region])


@compiled
def _make_tables(
    lines: Array, colour: int, limits: Array, ys: Array, xs: Array, clip: Array, counts: Array, tables: Array,
    channels: int, set_size: int, has_alpha: int, has_nodata: int, is_plain: int,
) -> None:  # fmt: skip
    """`ys` and `xs` have each tile's rows and columns."""
    bounds = limits[0], limits[1], limits[2]
    for tile in range(len(ys) * len(xs)):
        counts[:], columns = 0, xs[tile % len(xs)]
        for y in ys[tile // len(xs)]:
            line = lines[y]
            for x in columns:
                luma = _luma(
                    line, x * channels, colour, bounds, channels, set_size, has_alpha, has_nodata, is_plain
                )
                if luma != _UNSEEN:
                    counts[np.uint64(luma)] += 1
        _flatten(counts, clip[0], tables[tile * len(counts) :])


@inlined
def _flatten(counts: Array, clip: float, table: Array) -> None:
    levels, total, kept, below = len(counts), 0, 0, 0
    for count in counts:
        total += count
    limit = max(int(clip * total / levels), 1)
    for count in counts:
        kept += min(count, limit)
    each, left = (total - kept) // levels, (total - kept) % levels
    step, lucky, scale = levels // max(left, 1), 0, np.float32(levels - 1) / np.float32(total)
    for level in range(levels):
        below += min(counts[level], limit) + each
        if left and level == lucky:
            below, left, lucky = below + 1, left - 1, lucky + step
        table[level] = np.rint(np.float32(below) * scale) if total else level


@compiled
def _apply(
    lines: Array, colour: int, limits: Array, down: Array, across: Array, top: int, left: int, tables: Array,
    out: Array, bits: int, channels: int, set_size: int, has_alpha: int, has_nodata: int, is_plain: int,
) -> None:  # fmt: skip
    """`down` and `across` have where the tables before and after begin, and the second one's weight."""
    low, high, _ = bounds = limits[0], limits[1], limits[2]
    for y in range(len(out)):
        line, results = lines[top + y, left * channels :], out[y]
        above, below, lower = tables[down[0, y] :], tables[down[1, y] :], np.int64(down[2, y])
        for x in range(across.shape[1]):
            luma = _luma(
                line, x * channels, colour, bounds, channels, set_size, has_alpha, has_nodata, is_plain
            )
            before, after = np.uint64(across[0, x] + max(luma, 0)), np.uint64(across[1, x] + max(luma, 0))
            first = _blended(above[before], above[after], across[2, x], bits)
            second = _blended(below[before], below[after], across[2, x], bits)
            gain = (_blended(first, second, lower, bits) + (1 << 2 * bits - 1) >> 2 * bits) - luma
            for c in range(set_size):
                at = np.uint64(x * channels + colour + c)
                level = (line[at] if is_plain else min(line[at], high)) + gain
                level = min(max(level, low), high) if set_size > 1 else level
                results[at] = line[at] if luma == _UNSEEN else level


@inlined
def _blended(first: Any, second: Any, weight: Any, bits: int) -> Any:
    return (np.int64(first) << bits) + (np.int64(second) - np.int64(first)) * np.int64(weight)


@inlined
def _luma(
    line: Array, at: int, colour: int, bounds: Any, channels: int, set_size: int, has_alpha: int,
    has_nodata: int, is_plain: int,
) -> Any:  # fmt: skip
    """Counted from the lowest level."""
    low, high, nodata = bounds
    apart = set_size // 3
    r, g = np.int64(line[np.uint64(at + colour)]), np.int64(line[np.uint64(at + colour + apart)])
    b = np.int64(line[np.uint64(at + colour + 2 * apart)])
    if has_alpha and line[np.uint64(at + channels - 1)] <= 0:
        return _UNSEEN
    if has_nodata and (r == nodata) | (g == nodata) | (b == nodata):
        return _UNSEEN
    if not is_plain:
        r, g, b = min(r, high) - low, min(g, high) - low, min(b, high) - low
    return r * _RED + g * _GREEN + b * _BLUE + (1 << LUMA_BITS - 1) >> LUMA_BITS if apart else r
