"""Colour tables, a pixel at a time: the work is look-ups, which vectors do no faster."""

from functools import lru_cache

import numpy as np

from ...cpu.jit import Constant, compiled, inlined, unrolled
from ...geometry import Array
from . import CELL_BITS, LIGHT_BITS, SPARE_BITS, STEP_BITS, ColorTable

_HALF_STEP = 1 << STEP_BITS - 1
_WITHIN_CELL = (1 << CELL_BITS) - 1
_FIELD_BITS = 21
"""Three fields fit a word. Each holds light without its spare bits, from `-_BELOW_BLACK` on."""
_BELOW_BLACK = 3 << LIGHT_BITS
_FIELD_STEP_BITS = STEP_BITS - SPARE_BITS
_FIELD_STEPS = 1 << _FIELD_BITS - _FIELD_STEP_BITS


def recolor(pixels: Array, table: ColorTable) -> Array:
    """`[..., C]` in the type of the table's encoding. If that is another, further channels are scaled."""
    if table.curves.shape[1] != 256**pixels.itemsize or pixels.dtype.kind != "u":
        raise TypeError(f"a table of {table.curves.shape[1]} levels cannot take {pixels.dtype}")
    out, channels = np.empty(pixels.shape, table.encoding.dtype), pixels.shape[-1]
    source, encoding = np.ascontiguousarray(pixels).reshape(-1), table.encoding
    forms = unrolled(channels), Constant(table.curves.shape[1]), Constant(out.itemsize)
    if packed := _packed(table):
        _add_packed(source, *forms[:2], *packed, out.reshape(-1))
    elif table.grid is None:
        _add(source, *forms, table.curves.reshape(-1), encoding, out.reshape(-1))
    else:
        side, grid = len(table.grid), table.grid.reshape(-1)
        _interpolate(source, *forms, table.curves.reshape(-1), side, grid, encoding, out.reshape(-1))
    colors = 1 if channels < 3 else 3
    for channel in range(colors, channels):
        values = pixels[..., channel]
        if out.dtype != pixels.dtype:
            values = np.rint(values * (np.iinfo(out.dtype).max / np.iinfo(pixels.dtype).max))
        out[..., channel] = values
    return out


@lru_cache(maxsize=16)
def _packed(table: ColorTable) -> tuple[Array, Array] | None:
    """If no byte changes by it: each level's three shares in a word, and an encoding that also clips."""
    if table.grid is not None or table.encoding.dtype != np.uint8 or (table.curves % (1 << SPARE_BITS)).any():
        return None
    shares = table.curves.astype(np.int64)
    shares[0] += _BELOW_BLACK + _HALF_STEP
    shares >>= SPARE_BITS
    if shares.min(axis=1).sum(axis=0).min() < 0 or shares.max(axis=1).sum(axis=0).max() >> _FIELD_BITS:
        return None
    words = (shares << _FIELD_BITS * np.arange(3)).sum(axis=2)
    steps = np.arange(_FIELD_STEPS) - (_BELOW_BLACK >> STEP_BITS)
    return words.reshape(-1), table.encoding[steps.clip(0, 1 << LIGHT_BITS - STEP_BITS)]


@compiled
def _add_packed(source: Array, channels: int, levels: int, words: Array, encoding: Array, out: Array) -> None:
    for pixel in range(len(source) // channels):
        at = pixel * channels
        red, green, blue = _entries(source, at, channels, levels)
        fields = _get(words, red) + _get(words, green) + _get(words, blue)
        for c in range(1 if channels < 3 else 3):
            step = fields >> c * _FIELD_BITS + _FIELD_STEP_BITS & _FIELD_STEPS - 1
            out[np.uint64(at + c)] = _get(encoding, step)


@compiled
def _add(
    source: Array, channels: int, levels: int, size: int, curves: Array, encoding: Array, out: Array
) -> None:
    for pixel in range(len(source) // channels):
        at = pixel * channels
        red, green, blue = _entries(source, at, channels, levels)
        red, green, blue = 3 * red, 3 * green, 3 * blue
        for c in range(1 if channels < 3 else 3):
            light = _get(curves, red + c) + _get(curves, green + c) + _get(curves, blue + c)
            out[np.uint64(at + c)] = _encode(light, size, encoding)


@compiled
def _interpolate(
    source: Array, channels: int, levels: int, size: int, curves: Array,
    side: int, grid: Array, encoding: Array, out: Array,
) -> None:  # fmt: skip
    red_step, green_step, blue_step = 3 * side * side, 3 * side, 3
    for pixel in range(len(source) // channels):
        at = pixel * channels
        red, green, blue = _entries(source, at, channels, levels)
        red, green, blue = _get(curves, red), _get(curves, green), _get(curves, blue)
        first = (
            (red >> CELL_BITS) * red_step
            + (green >> CELL_BITS) * green_step
            + (blue >> CELL_BITS) * blue_step
        )
        last = first + red_step + green_step + blue_step
        # Each axis's step rides below its fraction, so that they are sorted together and without a branch.
        red = (red & _WITHIN_CELL) << 32 | red_step
        green = (green & _WITHIN_CELL) << 32 | green_step
        blue = (blue & _WITHIN_CELL) << 32 | blue_step
        most, least = max(red, green, blue), min(red, green, blue)
        middle = (red + green + blue - most - least) >> 32
        second, third = first + (most & 0xFFFFFFFF), last - (least & 0xFFFFFFFF)
        most, least = most >> 32, least >> 32
        for c in range(1 if channels < 3 else 3):
            light = ((1 << CELL_BITS) - most) * _get(grid, first + c) + least * _get(grid, last + c)
            light += (most - middle) * _get(grid, second + c) + (middle - least) * _get(grid, third + c)
            out[np.uint64(at + c)] = _encode(light >> CELL_BITS, size, encoding)


@inlined
def _entries(source: Array, at: int, channels: int, levels: int) -> tuple[int, int, int]:
    """Where a pixel's three levels are in the curves. Grey stands for all three."""
    step = 0 if channels < 3 else 1
    return _get(source, at), levels + _get(source, at + step), 2 * levels + _get(source, at + 2 * step)


@inlined
def _encode(light: int, size: int, encoding: Array) -> int:
    light = min(max(light, 0), 1 << LIGHT_BITS)
    if size == 1:
        return _get(encoding, light + _HALF_STEP >> STEP_BITS)
    low, high = _get(encoding, light >> STEP_BITS), _get(encoding, (light >> STEP_BITS) + 1)
    return low + ((high - low) * (light & (1 << STEP_BITS) - 1) + _HALF_STEP >> STEP_BITS)


@inlined
def _get(values: Array, at: int) -> int:
    """An unsigned index spares the test for one that counts from the end."""
    return np.int64(values[np.uint64(at)])  # type: ignore[return-value]
