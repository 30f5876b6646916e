"""Correlation: extend the image by its border, then take every window that fits."""

import math

import numpy as np

from ...cpu.borders import shown_around, strips
from ...cpu.jit import compiled, inlined, rows
from ...cpu.vectors import VECTOR, full, load, loadable, rounded, store
from ...geometry import Array, Part, Region, Triples, Y, Z
from ...levels import UINT8, UINT16
from ...levels import store as stored
from ...weights import Kernel, Taps
from ..base import of_rows
from . import Stencil, reals_cpu

WIDEST_DIRECT_BOX = 24
"""So many vector additions still beat a running sum, in which each addition waits for the last."""


def correlate(op: Stencil, source: Part, size: Triples, region: Region, row: int) -> Array:
    first = op.choice[row]
    kernel = op.kernels[first]
    indices = shown_around(region - op.anchor[row], kernel.extent, size, source.origin, op.border)

    pixels, dtype, fill = loadable(source.pixels), source.pixels.dtype, of_rows(op.fill, row, axes=1)
    centre = op.anchor[row] + op.shift[row] if op.skips_nan else None
    out = np.empty((*region.size, len(fill)), op.dtype)
    groups = [slice(None)] if kernel.extent[Z] > 1 else [slice(z, z + 1) for z in range(len(out))]
    for planes in groups:
        if op.per_plane:
            kernel = op.kernels[first + region.start[Z] + planes.start]
        is_whole = dtype == UINT8 or (dtype == op.dtype == UINT16 and _sums_fit(kernel))
        wide_fill = fill if is_whole else fill.astype(kernel.real_type(dtype))
        for top, values in strips(
            pixels, [indices[Z][planes], *indices[1:]], wide_fill, kernel.extent[Y] - 1
        ):
            if is_whole:
                _apply(kernel, values, len(fill), rows(out[planes]), top)
            else:
                target = rows(out[planes])[:, top : top + values.shape[1] - kernel.extent[Y] + 1]
                reals_cpu.apply(kernel, centre, values, len(fill), target)
    if op.keep_alpha:
        out[..., -1] = stored(source[region + op.shift[row]][..., -1], op.dtype)
    return out


def _sums_fit(kernel: Kernel) -> bool:
    """Whether it is a box whose real sums are exact, and fit int32, so that running sums give the same."""
    return (
        kernel.is_box
        and kernel.extent[Z] == 1
        and math.prod(kernel.extent) == kernel.passes[-1].divisor <= 2**14
    )


def _apply(kernel: Kernel, values: Array, channels: int, out: Array, top: int) -> None:
    depth, height, width = kernel.extent
    if kernel.is_box and depth == 1:
        columns, sums = np.zeros((2, values.shape[2] + VECTOR), np.int32)
        _box(values, height, width, channels, kernel.passes[-1].divisor, columns, sums, out, top)
        return
    for taps in kernel.passes[:-1]:
        partial = np.empty(values.shape - (np.array(taps.weights.shape) - 1) * (1, 1, channels), np.int32)
        _apply_taps(taps, values, channels, partial, 0)
        values = partial
    _apply_taps(kernel.passes[-1], values, channels, out, top)


def _apply_taps(taps: Taps, values: Array, channels: int, out: Array, top: int) -> None:
    _, lines, pitch = values.shape
    k, j, i = np.nonzero(taps.weights)
    weights, offsets = taps.weights[k, j, i], (k * lines + j) * pitch + i * channels
    if not taps.is_float and np.abs(weights).max(initial=0) < 2**15:
        weights = weights.astype(np.int16)
    _correlate(values, weights, offsets, taps.divisor, out, top, lines - taps.weights.shape[1] + 1)


@compiled
def _correlate(
    values: Array, weights: Array, offsets: Array, divisor: int, out: Array, top: int, height: int
) -> None:
    _, lines, pitch = values.shape
    for z in range(len(out)):
        for y in range(height):
            line, start = out[z, top + y], (z * lines + y) * pitch
            for x in range(0, len(line), VECTOR):
                total = full(weights.dtype.type(0))
                for tap in range(len(weights)):
                    total += weights[tap] * load(values, start + x + offsets[tap])
                _store_quotient(line, x, total, divisor)


@compiled
def _box(
    values: Array, height: int, width: int, channels: int, divisor: int,
    columns: Array, sums: Array, out: Array, top: int,
) -> None:  # fmt: skip
    """Each column's sum is that of the row above, plus what enters and minus what leaves."""
    depth, lines, pitch = values.shape
    for z in range(depth):
        for y in range(lines):
            start = (z * lines + y) * pitch
            for x in range(0, pitch, VECTOR):
                column = (load(columns, x) if y else full(0)) + load(values, start + x)
                if y >= height:
                    column -= load(values, start - height * pitch + x)
                store(columns, x, column)
            if y >= height - 1:
                _sum_across(columns, width, channels, divisor, sums, out[z, top + y - height + 1])


@inlined
def _sum_across(columns: Array, width: int, channels: int, divisor: int, sums: Array, line: Array) -> None:
    if width <= WIDEST_DIRECT_BOX:
        for x in range(0, len(line), VECTOR):
            total = full(0)
            for i in range(width):
                total += load(columns, x + i * channels)
            _store_quotient(line, x, total, divisor)
        return
    entering = columns[(width - 1) * channels :]
    for c in range(channels):
        running = 0
        for i in range(width - 1):
            running += columns[i * channels + c]
        for x in range(np.uint64(c), np.uint64(len(line)), np.uint64(channels)):
            running += entering[x]
            sums[x] = running
            running -= columns[x]
    for x in range(0, len(line), VECTOR):
        _store_quotient(line, x, load(sums, x), divisor)


@inlined
def _store_quotient(line: Array, x: int, total: Array, divisor: int) -> None:
    """Rounded with ties to even: float32 comes within 1 of that, and the remainder tells the rest."""
    if divisor == 1:
        store(line, x, total)
        return
    quotient = rounded(total * (1 / divisor))
    is_small = divisor <= (2**5 if line.itemsize == 2 else 2**13)
    if divisor % 2 == 0 or not is_small:  # a small odd divisor leaves no quotient near a tie
        twice_left, is_odd = 2 * (total - quotient * divisor), quotient & 1
        quotient += (twice_left + is_odd > divisor) - (twice_left - is_odd < -divisor)
    store(line, x, quotient)
