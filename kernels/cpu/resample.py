"""Resizing: one pass along each axis, each rounded to uint8."""

import numpy as np

from ..geometry import Array, Region, X, Y
from ..resampling import PRECISION, Footprints, footprints, is_vertical_first
from ..stages import Resample
from .jit import Lanes, compiled, read_only, rows, unrolled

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
        taps = Footprints(whole.first[part] - int(origin[axis]), whole.count[part], whole.weights[part])
        source = _resample_axis(source, axis, taps)
    return _unpremultiplied(source) if premultiply else source


def _resample_axis(source: Array, axis: int, taps: Footprints) -> Array:
    out = np.empty((*source.shape[:axis], len(taps.first), *source.shape[axis + 1 :]), np.uint8)
    values = read_only(rows(source))
    if axis == Y:
        _vertical(
            values, taps.first, taps.count, taps.weights, np.empty(values.shape[2], np.int32), rows(out)
        )
    else:
        _horizontal(values, unrolled(source.shape[-1]), taps.first, taps.count, taps.weights, rows(out))
    return out


@compiled
def _vertical(source: Array, first: Array, count: Array, weights: Array, sums: Array, out: Array) -> None:
    for z in range(len(out)):
        for y in range(len(first)):
            sums[:] = HALF
            for i in range(count[y]):
                weight, row = weights[y, i], source[z, first[y] + i]
                for x in range(len(sums)):
                    sums[x] += weight * row[x]
            line = out[z, y]
            for x in range(len(sums)):
                line[x] = min(max(sums[x] >> PRECISION, 0), 255)


@compiled
def _horizontal(source: Array, lanes: Lanes, first: Array, count: Array, weights: Array, out: Array) -> None:
    channels = len(lanes)
    for z in range(len(out)):
        for y in range(out.shape[1]):
            row, line = source[z, y], out[z, y]
            for x in range(len(first)):
                for c in range(channels):
                    total = HALF
                    for i in range(count[x]):
                        total += weights[x, i] * row[np.uint64((first[x] + i) * channels + c)]
                    line[np.uint64(x * channels + c)] = min(max(total >> PRECISION, 0), 255)


def _premultiplied(pixels: Array) -> Array:
    out = pixels.copy()
    out[..., :-1] = (pixels[..., :-1].astype(np.uint16) * pixels[..., -1:] + 127) // 255
    return out


def _unpremultiplied(pixels: Array) -> Array:
    alpha = np.where(pixels[..., -1:] == 0, 255, pixels[..., -1:])
    pixels[..., :-1] = np.minimum(pixels[..., :-1].astype(np.uint16) * 255 // alpha, 255)
    return pixels
