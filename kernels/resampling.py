"""Which source pixels each resized pixel takes, and their weights: Pillow's, to the bit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .geometry import Array, Triples, X, Y

Method: TypeAlias = Literal["nearest", "box", "bilinear", "bicubic", "lanczos"]

PRECISION = 22
"""Weights are whole multiples of 2 to the minus this."""
HALF = 1 << (PRECISION - 1)


def _box(t: Array) -> Array:
    return np.where((t > -0.5) & (t <= 0.5), 1.0, 0.0)


def _bilinear(t: Array) -> Array:
    return np.where(abs(t) < 1, 1 - abs(t), 0.0)


def _bicubic(t: Array) -> Array:
    a = abs(t)
    near, far = (1.5 * a - 2.5) * a * a + 1, (((a - 5) * a + 8) * a - 4) * -0.5
    return np.where(a < 1, near, np.where(a < 2, far, 0.0))


def _sinc(t: Array) -> Array:
    """By the sine's series, since libraries differ in the last bit."""
    turns = np.rint(t)
    angle, series = (t - turns) * np.pi, np.ones_like(t)
    for n in range(22, 0, -2):
        series = 1 - series * (angle * angle) / (n * (n + 1))
    sine: Array = np.where(turns % 2, -angle, angle) * series
    return np.divide(sine, t * np.pi, out=np.ones_like(t), where=t != 0)


def _lanczos(t: Array) -> Array:
    return np.where((t >= -3) & (t < 3), _sinc(t) * _sinc(t / 3), 0.0)


SHAPES: dict[Method, Callable[[Array], Array]] = {
    "box": _box,
    "bilinear": _bilinear,
    "bicubic": _bicubic,
    "lanczos": _lanczos,
}
RADII: dict[Method, float] = {"nearest": 0.5, "box": 0.5, "bilinear": 1, "bicubic": 2, "lanczos": 3}


@dataclass(frozen=True, eq=False)
class Footprints:
    """Output `j` is the sum of `weights[j, i] * source[first[j] + i]` for `i` below `count[j]`."""

    first: NDArray[np.int32]
    count: NDArray[np.int32]
    weights: Array
    centre: NDArray[np.int32]
    """The source pixel under each output's middle."""


@lru_cache(maxsize=2048)
def footprints(length: int, target: int, method: Method) -> Footprints:
    """The footprints that resize an axis of uint8 from `length` to `target` pixels."""
    real = _footprints(length, target, method)
    scaled = real.weights * 2**PRECISION
    return replace(real, weights=(scaled + np.copysign(0.5, scaled)).astype(np.int32))


@lru_cache(maxsize=256)
def real_footprints(length: int, target: int, method: Method) -> Footprints:
    return _footprints(length, target, method)


def _footprints(length: int, target: int, method: Method) -> Footprints:
    step = length / target
    if method == "nearest" or length == target:
        # A running sum, as in Pillow: the closed form picks other pixels.
        positions = np.cumsum(np.r_[step / 2, np.full(target - 1, step)])
        picks = np.minimum(positions.astype(np.int32), length - 1)
        return Footprints(picks, np.ones(target, np.int32), np.ones((target, 1)), picks)

    centres = (np.arange(target) + 0.5) * step
    stretch = max(step, 1)
    reach = RADII[method] * stretch
    first = np.maximum((centres - reach + 0.5).astype(np.int32), 0)
    count = np.minimum((centres + reach + 0.5).astype(np.int32), length) - first
    taps = np.arange(count.max())
    distances = (first[:, None] + taps - centres[:, None] + 0.5) * (1 / stretch)
    weights = np.where(taps < count[:, None], SHAPES[method](distances), 0.0)
    totals = np.cumsum(weights, axis=1)[:, -1:]  # sum() would not add from left to right
    centre = np.clip(centres.astype(np.int32), first, first + count - 1)
    return Footprints(first, count, weights / np.where(totals == 0, 1, totals), centre)


def is_vertical_first(size: Triples, target: Triples) -> NDArray[np.bool_]:
    """Pillow 13's order of the two passes, which shows because the first one is rounded to uint8."""
    shrink = size - target
    return np.asarray(shrink[..., Y] > np.maximum(0, 2 * shrink[..., X]))
