"""Colour changes, in loops over pixels that the compiler turns into vectors."""

from typing import Any

import numpy as np

from ...cpu.jit import Constant, compiled, inlined, unrolled
from ...cpu.series import power
from ...cpu.vectors import loadable, narrowed
from ...geometry import Array
from . import FRACTION_BITS, LARGEST_SUMMAND, LUMA_SHARES, Color

_RED, _GREEN, _BLUE = LUMA_SHARES
_ZERO, _ONE, _TWO, _THREE, _FOUR = map(np.float32, range(5))
_LANE_PIXELS = 128
_LARGEST, _UNIT = np.float32(LARGEST_SUMMAND), np.float32(2**FRACTION_BITS)


def adjusted(op: Color, pixels: Array, terms: Array) -> Array:
    format, values = op.format, loadable(pixels).reshape(-1)
    out = np.empty_like(values)
    offset = np.array([op.offset(terms[0]) if op.stages.contrast else 0], format.real)
    is_float, mixes = pixels.dtype.kind == "f", op.stages.saturation or op.stages.hue
    is_gray = op.stages.saturation and not np.count_nonzero(op.terms["saturation"])
    forms = 3 + format.has_alpha if mixes else 1, is_float, format.may_be_missing, *op.stages, is_gray
    _adjust(values, terms, offset, out, *map(Constant, forms))
    result = narrowed(out, pixels.dtype).reshape(pixels.shape)
    if is_float and (is_infinite := np.isinf(pixels)).any():
        result[is_infinite] = pixels[is_infinite]
    return format.protect(result, pixels)


def sums(op: Color, pixels: Array) -> Array:
    """`Color.sums`, for an operation of one sample."""
    format, values = op.format, np.ascontiguousarray(loadable(pixels)).reshape(-1)
    lanes, found = np.zeros((3, _LANE_PIXELS * format.channels), np.int64), np.zeros((3, 3), np.int64)
    flags = format.has_alpha, format.may_be_missing, pixels.dtype.kind != "u"
    colours = found[: 3 if format.is_rgb else 1]
    _sum(values, op.terms, lanes, colours, unrolled(format.channels), *map(Constant, flags))
    return found


@compiled
def _adjust(
    values: Array, terms: Array, offsets: Array, out: Array, channels: int, is_float: int,
    may_be_missing: int, has_contrast: int, has_saturation: int, has_gamma: int, has_hue: int, is_gray: int,
) -> None:  # fmt: skip
    """With one channel, each value is done alone."""
    own = terms[0]
    white, nodata, limits = own.format[0], own.format[3], (own.limits[0], own.limits[1])
    gain, contrast, offset, saturation, gamma = own.gain, own.contrast, offsets[0], own.saturation, own.gamma
    turns, apart = (own.turns[0], own.turns[1], own.turns[2]), min(channels - 1, 1)
    real = type(gain)  # Numba would take uint16 times float32 as float64
    for pixel in range(len(values) // channels):
        at = np.uint64(pixel * channels)
        places = at, at + np.uint64(apart), at + np.uint64(2 * apart)
        r, g, b = values[places[0]], values[places[1]], values[places[2]]
        is_whole = not may_be_missing or _is_known(r, nodata) & _is_known(g, nodata) & _is_known(b, nodata)
        rgb = _clamped((real(r) * gain, real(g) * gain, real(b) * gain), limits)
        if has_contrast:
            rgb = _blended(rgb, contrast, offset, limits)
        if has_saturation:
            grey = rgb[0] * _RED + rgb[1] * _GREEN + rgb[2] * _BLUE
            if is_gray:  # the same, but the compiler sees that all three are equal
                blend = _clamped((grey, grey, grey), limits)
            else:
                blend = _blended(rgb, saturation, grey * (_ONE - saturation), limits)
            rgb = blend if is_whole else rgb
        if has_gamma:
            rgb = _clamped((power(rgb[0], gamma), power(rgb[1], gamma), power(rgb[2], gamma)), limits)
        if has_hue:
            rgb = _turned(rgb, turns) if is_whole else rgb
        out[places[0]] = _level(rgb[0] * white, is_float)
        if channels > 1:
            out[places[1]], out[places[2]] = (
                _level(rgb[1] * white, is_float),
                _level(rgb[2] * white, is_float),
            )
        if channels > 3:  # a gap would keep the stores from being vectors
            out[at + np.uint64(3)] = values[at + np.uint64(3)]


@compiled
def _sum(
    values: Array, terms: Array, lanes: Array, found: Array,
    channels: int, has_alpha: int, may_be_missing: int, is_signed: int,
) -> None:  # fmt: skip
    """Each lane has a whole part, a fraction and a count of gaps, and keeps to one channel."""
    gain, nodata = terms[0].gain, terms[0].format[3]
    low, high = max(terms[0].limits[0], -_LARGEST), min(terms[0].limits[1], _LARGEST)
    wholes, fractions, gaps = lanes[0], lanes[1], lanes[2]
    for start in range(0, len(values), len(gaps)):
        run = values[start : start + len(gaps)]
        for i in range(len(run)):
            is_seen = not has_alpha or run[np.uint64(i - i % channels + channels - 1)] > 0
            is_counted = is_seen & (not may_be_missing or _is_known(run[i], nodata))
            share = _between(type(gain)(run[i]) * gain, low, high) * _UNIT if is_counted else _ZERO
            if has_alpha or may_be_missing:
                gaps[i] += not is_counted
            if is_signed:
                wholes[i] += np.int64(share) >> FRACTION_BITS
                fractions[i] += np.int64(share) & (1 << FRACTION_BITS) - 1
            else:
                fractions[i] += np.int32(share)
    for channel in range(channels - has_alpha):
        own = found[channel % len(found)]
        own[2] += len(values) // channels
        for lane in range(channel, len(gaps), channels):
            own[0], own[1], own[2] = own[0] + wholes[lane], own[1] + fractions[lane], own[2] - gaps[lane]


@inlined
def _is_known(value: Any, nodata: Any) -> Any:
    return (value - value == 0) & (value != nodata)


@inlined
def _between(value: Any, low: Any, high: Any) -> Any:
    value = value if value > low else low
    return value if value < high else high


@inlined
def _clamped(rgb: Any, limits: Any) -> Any:
    low, high = limits
    return _between(rgb[0], low, high), _between(rgb[1], low, high), _between(rgb[2], low, high)


@inlined
def _blended(rgb: Any, factor: Any, offset: Any, limits: Any) -> Any:
    return _clamped((rgb[0] * factor + offset, rgb[1] * factor + offset, rgb[2] * factor + offset), limits)


@inlined
def _turned(rgb: Any, turns: Any) -> Any:
    r, g, b = rgb
    most, least = max(r, g, b), min(r, g, b)
    chroma = most - least
    hue = g - b if r == most else b - r + _TWO * chroma if g == most else r - g + _FOUR * chroma
    return (
        least + _rise(hue + turns[0] * chroma, chroma),
        least + _rise(hue + turns[1] * chroma, chroma),
        least + _rise(hue + turns[2] * chroma, chroma),
    )


@inlined
def _rise(hue: Any, chroma: Any) -> Any:
    return _between(abs(abs(hue) - _THREE * chroma) - chroma, _ZERO, chroma)


@inlined
def _level(value: Any, is_float: int) -> Any:
    return value + _ZERO if is_float else np.rint(value)
