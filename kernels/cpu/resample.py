"""Resizing: one pass along each axis, each rounded to uint8."""

import numpy as np

from ..geometry import Array, Region, X, Y
from ..resampling import PRECISION, footprints, is_vertical_first
from ..stages import Resample
from .jit import compiled, inlined
from .vectors import LANES, deinterleave, full, interleave, load, store

HALF = 1 << (PRECISION - 1)


def resample(
    source: Array, origin: Array, size: Array, target: Array, region: Region, stage: Resample
) -> Array:
    """`region` of one sample resized from `size` to `target`. `source` holds its pixels from `origin` on."""
    premultiply = stage.premultiply and (size != target).any()
    if premultiply:
        source = _premultiplied(source)
    for axis in (Y, X) if is_vertical_first(size, target) else (X, Y):
        whole = footprints(int(size[axis]), int(target[axis]), stage.method)
        part = slice(region.start[axis], region.stop[axis])
        first, count, weights = whole.first[part] - int(origin[axis]), whole.count[part], whole.weights[part]
        source = (_resample_y if axis == Y else _resample_x)(source, first, count, weights)
    return _unpremultiplied(source) if premultiply else source


def _resample_y(source: Array, first: Array, count: Array, weights: Array) -> Array:
    depth, _, width, channels = source.shape
    out = np.empty((depth, len(first), width, channels), np.uint8)
    for z in range(depth):
        _vertical(source[z].reshape(-1), width * channels, first, count, weights, out[z].reshape(-1))
    return out


def _resample_x(source: Array, first: Array, count: Array, weights: Array) -> Array:
    depth, height, width, channels = source.shape
    out = np.empty((depth, height, len(first), channels), np.uint8)
    riffles = max((min(depth * height, LANES) - 1).bit_length(), 1)
    work = np.empty((2, max(width, len(first)) * channels << riffles), np.uint8)
    _horizontal(source.reshape(-1), width, channels, first, count, weights, riffles, *work, out.reshape(-1))
    return out


@inlined
def _mix_rows(source: Array, pitch: int, first: Array, count: Array, weights: Array, out: Array) -> None:
    """What spills over a row's end is overwritten by the next row."""
    for y in range(len(first)):
        for x in range(0, pitch, LANES):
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
    """The vertical pass, on transposed strips. To riffle `2 ** n` rows `n` times is to transpose them."""
    pitch = channels << riffles
    size, resized = width * pitch, len(first) * pitch
    for strip in range(-(-len(source) // size)):
        columns = source[strip * size :]
        for _ in range(riffles):
            _riffle(columns, size // 2, work)
            columns, work, spare = work, spare, work
        _mix_rows(columns, pitch, first, count, weights, work)
        for left in range(riffles, 0, -1):
            _unriffle(work, resized // 2, spare if left > 1 else out[strip * resized :])
            work, spare = spare, work


@inlined
def _riffle(values: Array, half: int, out: Array) -> None:
    """Take from the two halves in turn."""
    for at in range(0, half, LANES):
        first, second = interleave(load(values, at), load(values, half + at))
        store(out, 2 * at, first)
        store(out, 2 * at + LANES, second)


@inlined
def _unriffle(values: Array, half: int, out: Array) -> None:
    front = out[:half]
    for at in range(0, half, LANES):
        evens, odds = deinterleave(load(values, 2 * at), load(values, 2 * at + LANES))
        store(front, at, evens)
        store(out, half + at, odds)


def _premultiplied(pixels: Array) -> Array:
    out = pixels.copy()
    out[..., :-1] = (pixels[..., :-1].astype(np.uint16) * pixels[..., -1:] + 127) // 255
    return out


def _unpremultiplied(pixels: Array) -> Array:
    alpha = np.where(pixels[..., -1:] == 0, 255, pixels[..., -1:])
    pixels[..., :-1] = np.minimum(pixels[..., :-1].astype(np.uint16) * 255 // alpha, 255)
    return pixels
